/* The probe, for FMI 3. */

#include "fmi3Functions.h"

typedef fmi3LogMessageCallback Logger;
#define REAL ""
#include "model.h"

static void say(Probe *probe, int status, const char *words) { probe->log(NULL, status, "logAll", words); }

void *fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, bool visible, bool logs,
                                  bool has_events, bool may_return_early, const uint32_t *intermediate, size_t count,
                                  void *environment, Logger log, fmi3IntermediateUpdateCallback update)
{
    (void)environment, (void)intermediate, (void)update;
    if (!*name || visible || !logs || has_events || may_return_early || count)
        return NULL;
    Probe *probe = make(token, log);
    if (probe)
        strcpy(probe->resources, resources);
    return probe;
}

fmi3Status fmi3EnterInitializationMode(void *instance, bool has_tolerance, double tolerance, double start, bool has_stop, double stop)
{
    (void)stop;
    ((State *)instance)->t = start;
    return has_stop || (has_tolerance && tolerance <= 0) ? ERROR : enter(instance, NEW, INITIALISING);
}

fmi3Status fmi3DoStep(void *instance, double t, double h, bool never_goes_back, bool *event, bool *ends, bool *early, double *reached)
{
    (void)never_goes_back;
    *event = *early = false;
    *ends = ((State *)instance)->mishap == ASK_TO_END;
    *reached = t + h;
    return advance(instance, t, h);
}

void fmi3FreeInstance(void *instance) { destroy(instance); }
fmi3Status fmi3EnterConfigurationMode(void *instance) { return enter(instance, NEW, CONFIGURING); }
fmi3Status fmi3ExitConfigurationMode(void *instance) { return enter(instance, CONFIGURING, NEW); }
fmi3Status fmi3ExitInitializationMode(void *instance) { return initialise(instance); }
fmi3Status fmi3Terminate(void *instance) { return enter(instance, STEPPING, TERMINATED); }
fmi3Status fmi3Reset(void *instance) { return reset(instance); }

#define ACCESS(type)                                                                                        \
    fmi3Status fmi3Get##type(void *instance, const uint32_t *list, size_t n, fmi3##type *values, size_t count) \
    { return get(instance, list, n, values, count, sizeof *values); }                                       \
    fmi3Status fmi3Set##type(void *instance, const uint32_t *list, size_t n, const fmi3##type *values, size_t count) \
    { return set(instance, list, n, values, count, sizeof *values); }
ACCESS(Float32)
ACCESS(Float64)
ACCESS(Int8)
ACCESS(UInt8)
ACCESS(Int16)
ACCESS(UInt16)
ACCESS(Int32)
ACCESS(UInt32)
ACCESS(Int64)
ACCESS(UInt64)
ACCESS(Boolean)

fmi3Status fmi3SetString(void *instance, const uint32_t *list, size_t n, const fmi3String *values, size_t count)
{
    return n == count && *list == LABEL ? add_to_checksum(instance, *values, strlen(*values)) : ERROR;
}

fmi3Status fmi3SetBinary(void *instance, const uint32_t *list, size_t n, const size_t *sizes, const fmi3Binary *values, size_t count)
{
    return n == count && *list == KEY ? add_to_checksum(instance, *values, *sizes) : ERROR;
}

fmi3Status fmi3GetFMUState(void *instance, void **state) { return copy_state(instance, state); }
fmi3Status fmi3SetFMUState(void *instance, void *state) { return set_state(instance, state); }
fmi3Status fmi3FreeFMUState(void *instance, void **state) { free(*state); return !instance; }
fmi3Status fmi3SerializedFMUStateSize(void *instance, void *state, size_t *size) { *size = sizeof(State); return !instance || !state; }
fmi3Status fmi3SerializeFMUState(void *instance, void *state, uint8_t *bytes, size_t size) { memcpy(bytes, state, size); return !instance; }
fmi3Status fmi3DeserializeFMUState(void *instance, const uint8_t *bytes, size_t size, void **state)
{
    return size == sizeof(State) ? copy_state(bytes, state) : fail(instance, "a wrong size");
}
