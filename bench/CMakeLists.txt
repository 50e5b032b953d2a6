gnn_add_program(gnn-bench SOURCES main.c generate.c sample.c synthetic.c LIBRARIES gnn_ingest gnn_ingest_report gnn_train)
