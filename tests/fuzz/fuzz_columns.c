/* The text of --columns, for a table with a header and for one without. */
#include <assert.h>
#include <stdio.h>

#include "ingest/columns.h"
#include "tests/fuzz/fuzz.h"

bool fuzz_file(const char *path)
{
    static const char *const names[] = {"", "id", "age", "a..b", "2", "age", "x-1", "label"};
    char line[1024];
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    char *text = gnn_format("%s", line); /* exact, so that an overrun is seen */
    bool parsed = false;
    for (int named = gnn_columns_need_header(text) && gnn_columns_mention(text, GNN_USE_ID); named < 2; named++) {
        uint8_t uses[GNN_COUNT_OF(names)] = {0};
        gnn_error err = {""};
        const gnn_stream s = {.name = "table", .n_columns = GNN_COUNT_OF(names)};
        gnn_status rc = gnn_columns_parse((gnn_column_list){"--columns", text}, &s, named ? names : NULL, uses, &err);
        assert(!rc || (*err.message && rc != GNN_ENOMEM));
        for (size_t i = 0; !rc && i < GNN_COUNT_OF(uses); i++) assert(uses[i] <= GNN_USE_UNSAID);
        parsed |= !rc;
    }
    gnn_free(text);
    return parsed;
}
