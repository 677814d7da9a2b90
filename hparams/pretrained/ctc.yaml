# Hardens wav2vec2, HuBERT, WavLM, MMS or w2v-BERT. docs/hardening.md explains the keys.
seed: 1
init_from: !PLACEHOLDER  # hf:NAME
data_folder: !PLACEHOLDER  # a corpus, or any folder of recordings
test_folder: null  # null is held-out speakers
output_folder: null

# Where there are no transcripts, this model's output for the clean audio stands in. self is init_from.
teacher: self
max_clean_loss: 1.0  # points of word error on clean validation speech

curriculum: shuffled
augmented_share: 0.875
train_snr_db: [-2, 18]
noise_folder: null
rooms_folder: null
policy: !name:robustmix.augment.Policy
    talker_margin_db: 4
    steps:
        - !new:robustmix.augment.Step
            probability: 0.3
            reverb: !name:robustmix.augment.Reverb {rt60_s: [0.2, 0.8]}
        - !new:robustmix.augment.Step
            probability: 0.9
            weights: {noise: 3, babble: 2, talker: 3}
            noise: !name:robustmix.augment.AddNoise
            babble: !name:robustmix.augment.AddBabble
            talker: !name:robustmix.augment.AddTalker
        - !new:robustmix.augment.Step
            probability: 0.2
            channel: !new:robustmix.augment.OneOf
                transforms:
                    - !new:robustmix.augment.BandLimit
                    - !new:robustmix.augment.Colouring
                    - !new:robustmix.augment.Telephone
# Without transcripts the teacher hears these changes too, which stand in for other voices and microphones.
vary_speech: !new:robustmix.augment.Chain
    transforms:
        - !new:robustmix.augment.Maybe
            probability: 0.6
            transform: !new:robustmix.augment.Speed
                factor: [0.8, 1.2]
        - !new:robustmix.augment.Maybe
            probability: 0.25
            transform: !new:robustmix.augment.VTLP
                factor: [0.85, 1.15]
        - !new:robustmix.augment.Maybe
            probability: 0.5
            transform: !new:robustmix.augment.Colouring
                depth_db: [3, 15]

number_of_epochs: 2
steps_per_epoch: 190
batch_seconds: 12
crop_seconds: 4  # without transcripts
lr: 0.0002
text_lr_factor: 0.25  # of lr, where text is learnt
max_grad_norm: 1
checkpoints_averaged: 1
opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    weight_decay: 0
    fused: true
lr_annealing: !new:robustmix.training.WarmCosine {warm_up: 0.1}

test_minutes: 3
tir: [0, 6, 15]
snr: [0, 5, 10, 20]

imitated_layers: null  # the lowest layers, whose output is learnt; null is half
frozen_layers: 0  # the lowest layers of the encoder that stay as they are
lora_rank: 0  # above 0, LoRA matrices train in place of the layers; raise lr tenfold
gradient_checkpointing: false
model: !name:robustmix.models.pretrained.PretrainedCTC
    imitated_layers: !ref <imitated_layers>
    text_lr_factor: !ref <text_lr_factor>
    frozen_layers: !ref <frozen_layers>
    lora_rank: !ref <lora_rank>
    gradient_checkpointing: !ref <gradient_checkpointing>
