/* Reads the settings from the environment, once. */
#include "tests/sim/settings.h"

#include <stdlib.h>

#include <sstream>
#include <string>

#include "tests/sim/machine.h"

namespace sim
{

using Words = std::initializer_list<const char *>;

static long number(const char *name, const std::string &text, long least, long most)
{
    char *end;
    long value = strtol(text.c_str(), &end, 10);
    if (text.empty() || *end || value < least || value > most)
        finding("%s: '%s' is not in %ld..%ld", name, text.c_str(), least, most);
    return value;
}

static int choice(const char *name, const std::string &text, Words words)
{
    std::string all;
    for (const char *const &word : words) {
        if (text == word) return int(&word - words.begin());
        all.append(" ").append(word);
    }
    finding("%s: '%s' is not one of:%s", name, text.c_str(), all.c_str());
}

static long number_setting(const char *name, long fallback, long least, long most)
{
    const char *text = getenv(name);
    return text ? number(name, text, least, most) : fallback;
}

/* The first word is the default. */
static int choice_setting(const char *name, Words words)
{
    const char *text = getenv(name);
    return text ? choice(name, text, words) : 0;
}

static Injection injection_setting(const char *name, int n_devices)
{
    const char *text = getenv(name);
    if (!text) return {Failure::none, 0, 0};
    std::istringstream fields(text);
    std::string kind, device, nth;
    if (!getline(fields, kind, ':') || !getline(fields, device, ':') || !getline(fields, nth))
        finding("%s: '%s' is not KIND:DEVICE:N", name, text);
    return {Failure(choice(name, kind, {"kernel", "alloc", "nccl", "wedge"})),
            int(number(name, device, 0, n_devices - 1)), number(name, nth, 1, INT32_MAX)};
}

static Settings read_settings()
{
    Settings s;
    s.n_devices = int(number_setting("GNN_SIM_DEVICES", 1, 0, max_devices));
    s.device_bytes = size_t(number_setting("GNN_SIM_MEMORY_MIB", 4096, 0, 65536)) << 20;
    s.order = Order(choice_setting("GNN_SIM_ORDER", {"forward", "reverse", "random"}));
    s.seed = number_setting("GNN_SIM_SEED", 0, 0, INT32_MAX);
    s.peers = Peers(choice_setting("GNN_SIM_PEERS", {"all", "none", "pairs"}));
    int nccl = choice_setting("GNN_SIM_NCCL", {"accept", "refuse", "unconnected"});
    const char *connects_late = getenv("NCCL_RUNTIME_CONNECT");
    s.refuses_sums = nccl == 2;
    s.refuses_nccl = nccl == 1 || (s.refuses_sums && connects_late && std::string(connects_late) == "0");
    s.patience_seconds = int(number_setting("GNN_SIM_PATIENCE", 30, 1, 86400));
    s.injection = injection_setting("GNN_SIM_FAIL", s.n_devices);
    return s;
}

const Settings &settings()
{
    static const Settings all = read_settings();
    return all;
}

} // namespace sim
