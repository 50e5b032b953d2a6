add_library(gnn_train STATIC
  data.c demand.c feed.c gpu_cache.c gpu_graph.c gpu_plan.c pass.c pipeline.c plan.c shares.c steps.c trainer.c
  node_report.c node_workload.c
  checkpoint.c history.c loop.c options.c recall.c report.c run.c schedule.c weights_file.c

  page.c page_advice.c page_charts.c page_costs.c page_log.c

  metrics.c node_task.c ranking.c split.c
  temporal/answer.c temporal/blocks.c temporal/builder.c temporal/config.c temporal/itinerary.c temporal/limits.c
  temporal/model.c temporal/params.c temporal/plan.c temporal/report.c temporal/stages.c temporal/state.c
  temporal/workload.c

  link_scores.c metrics.c node_task.c ranking.c split.c
  temporal/edgebank.c temporal/evaluation.c
  models/gat.c models/gcn.c models/model.c models/sage.c)
target_link_libraries(gnn_train PUBLIC gnn_sampler gnn_nn PRIVATE PkgConfig::xxhash)

gnn_add_program(gnn-train SOURCES main.c LIBRARIES gnn_train)
target_sources(gnn_train PRIVATE temporal/negatives.c)
add_subdirectory(predict)
