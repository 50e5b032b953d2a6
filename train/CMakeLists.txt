add_library(gnn_train STATIC
  cache_order.c command.c data.c
  demand.c feed.c gpu_cache.c gpu_graph.c gpu_plan.c ownership.c pass.c pipeline.c plan.c plan_base.c shares.c sheet.c steps.c trainer.c
  checkpoint.c history.c loop.c machines.c options.c recall.c report.c run.c schedule.c settings.c weights_file.c
  page.c page_advice.c page_charts.c page_costs.c page_log.c
  link_edges.c link_objective.c link_pass.c link_scorer.c link_scores.c
  metrics.c node_objective.c node_report.c node_task.c ranking.c split.c static_workload.c
  embeddings.c tables/lookup.c tables/rows.c tables/step.c tables/tables.c
  clicks/examples.c clicks/model.c clicks/plan.c clicks/stages.c clicks/workload.c
  models/gat.c models/gcn.c models/model.c models/sage.c
  models/hgt.c models/network.c models/rgat.c models/rsage.c models/tally.c
  temporal/answer.c temporal/blocks.c temporal/builder.c temporal/config.c temporal/edgebank.c temporal/evaluation.c
  temporal/itinerary.c temporal/limits.c temporal/model.c temporal/params.c temporal/plan.c
  temporal/report.c temporal/stages.c temporal/state.c temporal/tgl_config.c temporal/workload.c
  temporal/classifier.c temporal/classify.c temporal/classify_plan.c temporal/classify_stages.c temporal/frozen.c
  temporal/label_rows.c)
set_source_files_properties(tables/rows.c tables/step.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")
target_link_libraries(gnn_train PUBLIC gnn_sampler gnn_nn PRIVATE PkgConfig::xxhash)

gnn_add_program(gnn-train SOURCES main.c LIBRARIES gnnstream)
if(TARGET gnn-mpi)
  add_dependencies(gnn-train gnn-mpi)
endif()
add_subdirectory(predict)
