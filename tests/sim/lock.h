/* The lock around every API call. Threads get it in the order in which they ask, so one that polls starves no other. */
#ifndef GNN_SIM_LOCK_H
#define GNN_SIM_LOCK_H

namespace sim
{

/* Held during each API call. Device work runs inside such calls, on whichever host thread is waiting for it. */
struct ApiCall {
    ApiCall();
    ~ApiCall();
};

/* Inside a call: lets other threads make theirs until one announces a change. False if none does in time. */
bool await_change(int seconds);
void announce_change();

} // namespace sim

#endif
