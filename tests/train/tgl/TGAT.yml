# TGAT in TGL's form: two layers of attention, and no memory.
sampling:
  - strategy: 'uniform'
    layer: 2
    neighbor:
      - 10
      - 10
    history: 1
    duration: 0
    prop_time: False
    num_thread: 32
memory:
  - type: 'none'
    dim_out: 0
gnn:
  - arch: 'transformer_attention'
    layer: 2
    dim_out: 100
    dim_time: 100
    att_head: 2
train:
  - batch_size: 600
    epoch: 100
    lr: 0.0001
    dropout: 0.1
    att_dropout: 0.1
    all_on_gpu: True
