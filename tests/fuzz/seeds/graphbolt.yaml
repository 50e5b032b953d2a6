dataset_name: small
graph:
  nodes: [{type: user, num: 3}, {type: item, num: 4}]
  edges:
    - {type: "user:buys:item", format: csv, path: &self input.yaml}
feature_data:
  - {domain: node, type: user, name: feat, format: csv, path: *self}
  - {domain: edge, type: "user:buys:item", name: weight, format: csv, path: *self}
tasks:
  - name: classes
    train_set:
      - type: user
        data: [{name: seeds, format: csv, path: *self}, {name: labels, format: csv, path: *self}]
