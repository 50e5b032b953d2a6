nodes:
  - name: user
    features: {file: &self input.yml, columns: "id,feature...", header: true}
    labels: *self
  - {name: item, count: 12, first_id: 1, split: ~}
relations:
  - name: buys # a comment
    src: user
    dst: item
    edges: *self
    undirected: true
    test: {edges: *self, negatives: "input.yml:int8x2"}
