add_library(gnn_store STATIC
  catalog.c manifest.c seal.c lmdb_read.c frames_read.c store.c summary.c verify.c verify_events.c node.c names.c texts.c
  clicks.c info.c draft.c lmdb_write.c frames_write.c writer.c
  queue_pread.c queue_uring.c reader.c fetch.c costs.c spool.c table.c scan.c
  slots.c cache.c journal.c journal_read.c history.c ledger.c)
target_link_libraries(gnn_store PUBLIC gnn_base PkgConfig::zstd
  PRIVATE PkgConfig::lmdb PkgConfig::uring PkgConfig::xxhash)

gnn_add_program(gnn-info SOURCES info_main.c LIBRARIES gnnstream gnn_store)
