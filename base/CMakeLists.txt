add_library(gnn_base STATIC budget.c command.c config.c dtype.c error.c guard.c io.c memory.c options.c parallel.c plot.c progress.c team.c text.c)
target_link_libraries(gnn_base PUBLIC Threads::Threads PkgConfig::jansson m PRIVATE OpenMP::OpenMP_C PkgConfig::yaml)

# Apart from the library, because it prints.
add_library(gnn_cli STATIC cli.c terminal.c)
target_link_libraries(gnn_cli PUBLIC gnn_base)
