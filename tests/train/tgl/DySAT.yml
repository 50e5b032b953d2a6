# DySAT in TGL's form: attention within each of three snapshots, and an RNN over them.
sampling:
  - strategy: 'uniform'
    layer: 2
    neighbor:
      - 10
      - 10
    history: 3
    duration: 10000
    prop_time: True
    num_thread: 32
memory:
  - type: 'none'
    dim_out: 0
gnn:
  - arch: 'transformer_attention'
    layer: 2
    dim_out: 100
    dim_time: 0
    att_head: 2
    combine: 'rnn'
train:
  - batch_size: 600
    epoch: 50
    lr: 0.0001
    dropout: 0.1
    att_dropout: 0.1
    all_on_gpu: True
