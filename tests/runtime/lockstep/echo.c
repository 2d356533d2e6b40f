/* Sends back each frame under the next identifier. usage: echo [crash | hang | fail] */
#include "hardloop.h"

int main(int count, char **arguments) {
    static struct hardloop rig;
    struct hardloop_frame frame;
    const char *failure = count > 1 ? arguments[1] : "";
    hardloop_join(&rig, NULL);
    fprintf(stderr, "joined with %u bus(es)\n", (unsigned)rig.buses);
    while (hardloop_tick(&rig)) {
        while (hardloop_receive(&rig, &frame)) {
            frame.id++;
            hardloop_send(&rig, &frame);
        }
        if (rig.time_ns == 5000000 && strcmp(failure, "crash") == 0) abort();
        if (rig.time_ns == 0 && strcmp(failure, "hang") == 0) pause();
    }
    return strcmp(failure, "fail") == 0 ? 9 : hardloop_leave(&rig);
}
