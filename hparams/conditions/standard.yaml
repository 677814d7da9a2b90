# Fixed conditions, for figures that others can compare with. Any change to what is played makes a new version.
title: Standard conditions
scorecard: standard, version 1
utterances: 500

curves:
    second talker:
        levels: [15, 5]
        steps:
            - !name:robustmix.augment.AddTalker {tir_db: level}
    interruption:
        steps:
            - !name:robustmix.augment.AddTalker {tir_db: 0, overlap: 0.25}
    babble:
        levels: [15, 5]
        steps:
            - !name:robustmix.augment.AddBabble {snr_db: level}
    pink noise:
        levels: [15, 5]
        steps:
            - !name:robustmix.augment.AddNoise {noise: pink, snr_db: level}
    room:
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: 0.7}
    bad line:
        steps:
            - !name:robustmix.augment.Codec {name: opus, kbps: 6}
            - !name:robustmix.augment.PacketLoss {share: 0.1, concealed: true}
    noisy call:
        steps:
            - !name:robustmix.augment.Reverb {rt60_s: 0.3}
            - !name:robustmix.augment.AddNoise {noise: pink, snr_db: 15}
            - !name:robustmix.augment.Codec {name: g711}
    noise alone:
        steps:
            - !name:robustmix.augment.NoSpeech {noise: coloured, gain_db: -10}
    distant babble:
        steps:
            - !name:robustmix.augment.NoSpeech {noise: babble, gain_db: -20}
