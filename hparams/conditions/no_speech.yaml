# Sound in which nobody speaks, for the words that a model invents. docs/conditions.md explains the file.
# Noise is pink, unless --noise names recordings.
title: No speech

curves:
    noise alone:
        axis: Level against the speech (dB)
        levels: [0, -20]
        steps:
            - !name:robustmix.augment.NoSpeech {gain_db: level}
    distant babble:
        axis: Level against the speech (dB)
        levels: [-10, -30]
        steps:
            - !name:robustmix.augment.NoSpeech {noise: babble, gain_db: level}
    silence:
        steps:
            - !name:robustmix.augment.NoSpeech {noise: silence}
