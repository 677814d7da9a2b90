# Several people in a room, and one microphone. docs/conditions.md explains the file.
# Noise is pink and rooms are simulated, unless --noise and --rooms name recordings.
title: Meetings

curves:
    room:
        axis: RT60 (s)
        levels: [0.3, 0.6, 0.9]
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: level}
    interruption:
        axis: Share overlapped
        levels: [0.1, 0.25, 0.5]
        steps:
            - !name:robustmix.augment.AddTalker {tir_db: 0, overlap: level}
            - !name:robustmix.augment.Reverb {rt60_s: 0.4}
    side talk:
        levels: [20, 10, 5]
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: 0.3}
            - !name:robustmix.augment.AddTalker
                tir_db: level
                room: !name:robustmix.augment.Reverb {rt60_s: 0.6}
    noisy room:
        levels: [20, 10, 0]
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: 0.4}
            - !name:robustmix.augment.AddNoise {snr_db: level}
    video call:
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: 0.4}
            - !name:robustmix.augment.AddNoise {snr_db: 20}
            - !name:robustmix.augment.Codec {name: opus, kbps: 24}
            - !name:robustmix.augment.PacketLoss {share: 0.05, concealed: true}
