model: gcn
fanout: 3,2
