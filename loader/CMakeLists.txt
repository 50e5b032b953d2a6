add_library(gnn_loader STATIC columns.c events.c graphs.c inputs.c minibatch.c open.c order.c plan.c prefetch.c)
target_link_libraries(gnn_loader PUBLIC gnn_sampler)
