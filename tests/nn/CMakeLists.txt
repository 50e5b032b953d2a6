gnn_add_test(conformance NO_RUN SOURCES cases.c LIBRARIES gnn_nn gnn_reference)
foreach(isa portable avx2 avx512)
  gnn_add_run(conformance_cpu_${isa} COMMAND test_conformance cpu ENVIRONMENT GNN_CPU_ISA=${isa})
endforeach()
