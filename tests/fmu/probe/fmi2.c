/* The probe, for FMI 2. */

#include "fmi2Functions.h"

typedef fmi2CallbackLogger Logger;
#define REAL "r"
#include "model.h"

static void say(Probe *probe, int status, const char *words)
{
    probe->log(NULL, "probe", status, "logAll", "%s (%d of %.1f)", words, 2, 2.5);
}

void *fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String token, fmi2String uri,
                      const fmi2CallbackFunctions *callbacks, int visible, int logs)
{
    if (!*name || type != fmi2CoSimulation || visible || !logs || strncmp(uri, "file:///", 8) || strchr(uri, ' '))
        return NULL;
    Probe *probe = make(token, callbacks->logger);
    if (!probe)
        return NULL;
    char *path = probe->resources;
    for (uri += 7; *uri; path++, uri++) {
        *path = *uri;
        if (*uri == '%')
            uri += 2 * sscanf(uri + 1, "%2hhx", (unsigned char *)path);
    }
    *path = '/';
    return probe;
}

fmi2Status fmi2SetupExperiment(void *instance, int has_tolerance, double tolerance, double start, int has_stop, double stop)
{
    (void)stop;
    ((State *)instance)->t = start;
    return has_stop || (has_tolerance && tolerance <= 0) ? ERROR : enter(instance, NEW, NEW);
}

fmi2Status fmi2DoStep(void *instance, double t, double h, int never_goes_back)
{
    (void)never_goes_back;
    return ((State *)instance)->mishap == ASK_TO_END ? DISCARD : advance(instance, t, h);
}

fmi2Status fmi2GetBooleanStatus(void *instance, fmi2StatusKind kind, int *value)
{
    *value = kind == fmi2Terminated && ((State *)instance)->mishap == ASK_TO_END;
    return fmi2OK;
}

void fmi2FreeInstance(void *instance) { destroy(instance); }
fmi2Status fmi2EnterInitializationMode(void *instance) { return enter(instance, NEW, INITIALISING); }
fmi2Status fmi2ExitInitializationMode(void *instance) { return initialise(instance); }
fmi2Status fmi2Terminate(void *instance) { return enter(instance, STEPPING, TERMINATED); }
fmi2Status fmi2Reset(void *instance) { return reset(instance); }

#define ACCESS(type)                                                                          \
    fmi2Status fmi2Get##type(void *instance, const unsigned *list, size_t n, fmi2##type *values) \
    { return get(instance, list, n, values, n, sizeof *values); }                             \
    fmi2Status fmi2Set##type(void *instance, const unsigned *list, size_t n, const fmi2##type *values) \
    { return set(instance, list, n, values, n, sizeof *values); }
ACCESS(Real)
ACCESS(Integer)
ACCESS(Boolean)

fmi2Status fmi2SetString(void *instance, const unsigned *list, size_t n, const fmi2String *values)
{
    return n == 1 && *list == LABEL ? add_to_checksum(instance, *values, strlen(*values)) : ERROR;
}

fmi2Status fmi2GetFMUstate(void *instance, void **state) { return copy_state(instance, state); }
fmi2Status fmi2SetFMUstate(void *instance, void *state) { return set_state(instance, state); }
fmi2Status fmi2FreeFMUstate(void *instance, void **state) { free(*state); return !instance; }
fmi2Status fmi2SerializedFMUstateSize(void *instance, void *state, size_t *size) { *size = sizeof(State); return !instance || !state; }
fmi2Status fmi2SerializeFMUstate(void *instance, void *state, char *bytes, size_t size) { memcpy(bytes, state, size); return !instance; }
fmi2Status fmi2DeSerializeFMUstate(void *instance, const char *bytes, size_t size, void **state)
{
    return size == sizeof(State) ? copy_state(bytes, state) : fail(instance, "a wrong size");
}
