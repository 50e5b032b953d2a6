# JODIE in TGL's form: an RNN memory, projected to the query's time.
sampling:
  - history: 1
    no_sample: True
memory:
  - type: 'node'
    memory_update: 'rnn'
    dim_out: 100
    dim_time: 100
    mailbox_size: 1
    deliver_to: 'self'
    mail_combine: 'last'
    combine_node_feature: True
gnn:
  - arch: 'identity'
    time_transform: 'JODIE'
train:
  - batch_size: 600
    epoch: 100
    lr: 0.0001
    dropout: 0.1
    all_on_gpu: True
