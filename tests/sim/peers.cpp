/* Peer access. GNN_SIM_PEERS says which devices can have it; each direction is enabled separately. */
#include "tests/sim/peers.h"

using namespace sim;

static DeviceSet enabled[max_devices];

DeviceSet sim::reach_of(int device)
{
    return only(device) | enabled[device];
}

static bool are_linked(int a, int b)
{
    return a != b && (settings().peers == Peers::all || (settings().peers == Peers::pairs && a / 2 == b / 2));
}

extern "C" cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    if (!exists(device) || !exists(peerDevice)) return refuse(cudaErrorInvalidDevice);
    *canAccessPeer = are_linked(device, peerDevice);
    return cudaSuccess;
}

extern "C" cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    ApiCall call;
    int device = current_device();
    if (flags) finding("%s: the flags must be 0", __func__);
    if (cudaError_t error = health(device)) return error;
    if (!exists(peerDevice) || !are_linked(device, peerDevice)) return refuse(cudaErrorInvalidDevice);
    if (enabled[device] & only(peerDevice)) return refuse(cudaErrorPeerAccessAlreadyEnabled);
    enabled[device] |= only(peerDevice);
    return cudaSuccess;
}
