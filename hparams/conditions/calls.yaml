# What a telephone or an internet call does to speech. docs/conditions.md explains the file.
# Noise is pink and rooms are simulated, unless --noise and --rooms name recordings.
title: Calls

curves:
    landline:
        steps:
            - !name:robustmix.augment.BandLimit {low_hz: 300, high_hz: 3400}
            - !name:robustmix.augment.Codec {name: g711}
    opus:
        axis: Bit rate (kb/s)
        levels: [6, 12, 24]
        steps:
            - !name:robustmix.augment.Codec {name: opus, kbps: level}
    packet loss:
        axis: Share of packets lost
        levels: [0.05, 0.1, 0.2]
        steps:
            - !name:robustmix.augment.Codec {name: opus, kbps: 16}
            - !name:robustmix.augment.PacketLoss {share: level, concealed: true}
    noisy call:
        levels: [20, 10, 0]
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: 0.3}
            - !name:robustmix.augment.AddNoise {snr_db: level}
            - !name:robustmix.augment.Codec {name: opus, kbps: 12}
            - !name:robustmix.augment.PacketLoss {share: 0.03, concealed: true}
    call centre:
        levels: [20, 10, 5]
        steps:
            - !name:robustmix.augment.AddTalker
                tir_db: level
                room: !name:robustmix.augment.Reverb {rt60_s: 0.5}
            - !name:robustmix.augment.Codec {name: g711}
