// A USB gadget that Linux's gs_usb driver takes for a CAN FD adapter, such as a candleLight.
// usage: gs_usb_adapter, in the folder of a FunctionFS
// It confirms each frame as sent, unless the file /tmp/nobody-acknowledges exists. What is written
// to `ep1` reaches the driver as the adapter's own words.

#include <fcntl.h>
#include <linux/usb/functionfs.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ASK_FOR_TIMING_LIMITS = 4, ASK_FOR_DEVICE = 5 };
enum { LISTEN_ONLY = 1 << 0, LOOPBACK = 1 << 1, FD = 1 << 8 };

struct speed {
    struct usb_interface_descriptor interface;
    struct usb_endpoint_descriptor_no_audio in, out;
} __attribute__((packed));

static struct speed with_packets_of(uint16_t bytes) {
    return (struct speed){
        {USB_DT_INTERFACE_SIZE, USB_DT_INTERFACE, .bNumEndpoints = 2, USB_CLASS_VENDOR_SPEC},
        {USB_DT_ENDPOINT_SIZE, USB_DT_ENDPOINT, USB_DIR_IN | 1, USB_ENDPOINT_XFER_BULK, bytes},
        {USB_DT_ENDPOINT_SIZE, USB_DT_ENDPOINT, USB_DIR_OUT | 2, USB_ENDPOINT_XFER_BULK, bytes},
    };
}

static void must(int has_worked, const char *what) {
    if (!has_worked) {
        perror(what);
        exit(1);
    }
}

static void *confirm_frames(void *unused) {
    int in = open("ep1", O_WRONLY), out = open("ep2", O_RDONLY);
    must(in >= 0 && out >= 0, "endpoints");
    for (;;) {
        char frame[512];
        ssize_t length = read(out, frame, sizeof frame);
        if (length > 0 && access("/tmp/nobody-acknowledges", F_OK) != 0 && write(in, frame, length) < 0) {
            perror("confirmation");
        }
    }
    return unused;
}

int main(void) {
    struct {
        uint32_t magic, length, flags, counts[2];
        struct speed full, high;
    } __attribute__((packed)) descriptors = {
        FUNCTIONFS_DESCRIPTORS_MAGIC_V2,
        sizeof descriptors,
        FUNCTIONFS_HAS_FS_DESC | FUNCTIONFS_HAS_HS_DESC,
        {3, 3},
        with_packets_of(64),
        with_packets_of(512),
    };
    struct usb_functionfs_strings_head strings = {FUNCTIONFS_STRINGS_MAGIC, sizeof strings};
    int control = open("ep0", O_RDWR);
    must(write(control, &descriptors, sizeof descriptors) > 0, "descriptors");
    must(write(control, &strings, sizeof strings) > 0, "strings");
    pthread_t thread;
    must(!pthread_create(&thread, NULL, confirm_frames, NULL), "thread");

    // One channel, and two versions.
    const uint32_t device[] = {0, 2, 1};
    // The features, the clock, and the ranges of the two segments, the jump and the prescaler.
    const uint32_t limits[] = {LISTEN_ONLY | LOOPBACK | FD, 40000000, 1, 32, 1, 16, 4, 1, 512, 1};
    struct usb_functionfs_event event;
    while (read(control, &event, sizeof event) == sizeof event) {
        if (event.type != FUNCTIONFS_SETUP) {
            continue;
        }
        char setting[64];
        uint8_t request = event.u.setup.bRequest;
        ssize_t length = request == ASK_FOR_DEVICE          ? write(control, device, sizeof device)
                         : request == ASK_FOR_TIMING_LIMITS ? write(control, limits, sizeof limits)
                                                            : read(control, setting, sizeof setting);
        if (length < 0) {
            perror("request");
        }
    }
    must(0, "ep0");
}
