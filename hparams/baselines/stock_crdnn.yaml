# The baseline: SpeechBrain's own Fbank, CRDNN and Augmenter, trained and measured like the other models.
# Its batch normalisation keeps it from running under torchrun on CPUs.
seed: 1
data_folder: null

tokens: piece
vocab_size: 128

curriculum: stock
noise_folder: null
rooms_folder: null

number_of_epochs: 60
demo_epochs: 40
batch_seconds: 30
lr: 0.003
precision: fp32

rnn_layers: 3
rnn_size: 128

model: !name:robustmix.models.stock.StockCRDNN
    rnn_layers: !ref <rnn_layers>
    rnn_size: !ref <rnn_size>
