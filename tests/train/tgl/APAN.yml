# APAN in TGL's form: attention over a mailbox that neighbours fill too.
sampling:
  - strategy: 'recent'
    layer: 1
    neighbor:
      - 10
    history: 1
    duration: 0
    prop_time: False
    no_neg: True
    num_thread: 32
memory:
  - type: 'node'
    memory_update: 'transformer'
    attention_head: 2
    dim_out: 100
    dim_time: 100
    mailbox_size: 10
    deliver_to: 'neighbors'
    mail_combine: 'last'
    combine_node_feature: False
gnn:
  - arch: 'identity'
train:
  - batch_size: 600
    epoch: 100
    lr: 0.0001
    dropout: 0.1
    att_dropout: 0.1
