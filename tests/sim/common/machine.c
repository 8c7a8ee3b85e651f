#include "common/machine.h"

#include <pthread.h>
#include <stdio.h>

static struct capability capabilities[MAX_DEVICES];

static void read_capabilities(void) {
    static const char variable[] = "SIDESTREAM_SIM_CAPABILITY";
    int numbers[MAX_DEVICES][2] = {{9, 0}};
    size_t count = setting_dotted_list(variable, "10.0", 2, &numbers[0][0], MAX_DEVICES);
    for (size_t card = 0; card < MAX_DEVICES; card++) {
        const int *given = numbers[min_u64(card, max_u64(count, 1) - 1)];
        if (given[0] < 7 || given[1] > 9) {
            fault("bad-setting", "%s: %d.%d is not a capability of 7.0 or more", variable, given[0],
                  given[1]);
        }
        capabilities[card] = (struct capability){given[0], given[1]};
    }
}

struct capability machine_capability(int card) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_capabilities);
    return capabilities[card];
}

struct card_text machine_card_name(int card) {
    struct capability capability = machine_capability(card);
    struct card_text name = {"Simulated H100"};
    if (capability.major != 9 || capability.minor != 0) {
        snprintf(name.text, sizeof name.text, "Simulated sm_%d%d", capability.major,
                 capability.minor);
    }
    return name;
}

struct card_uuid machine_card_uuid(int card) {
    struct card_uuid uuid = {"?simulated-gpu"};
    uuid.bytes[0] = (char)card;
    return uuid;
}

struct card_text machine_card_uuid_text(int card) {
    struct card_uuid uuid = machine_card_uuid(card);
    struct card_text spelled = {"GPU"};
    for (size_t i = 0, at = strlen(spelled.text); i < sizeof uuid.bytes; i++) {
        bool starts_a_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        at += (size_t)snprintf(spelled.text + at, sizeof spelled.text - at, "%s%02x",
                               starts_a_group ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
    return spelled;
}

int machine_card_at(const char *bus_address) {
    const char *last = bus_address ? strrchr(bus_address, ':') : NULL;
    REQUIRE(last && last - bus_address >= 2, -1);
    return (int)strtol(last - 2, NULL, 16) - machine_card_bus(0);
}
