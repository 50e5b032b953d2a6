# TGN in TGL's form: a GRU memory under one layer of attention.
sampling:
  - strategy: 'recent'
    layer: 1
    neighbor:
      - 10
    history: 1
    duration: 0
    prop_time: False
    num_thread: 32
memory:
  - type: 'node'
    memory_update: 'gru'
    dim_out: 100
    dim_time: 100
    mailbox_size: 1
    deliver_to: 'self'
    mail_combine: 'last'
    combine_node_feature: True
gnn:
  - arch: 'transformer_attention'
    layer: 1
    dim_out: 100
    dim_time: 100
    att_head: 2
train:
  - batch_size: 600
    epoch: 100
    lr: 0.0001
    dropout: 0.2
    att_dropout: 0.2
    all_on_gpu: True
