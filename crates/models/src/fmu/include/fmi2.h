/* The C interface of FMI 2.0, which an importer must give to an FMU that it compiles.
 * It stands for all three of the standard's headers, and never prefixes a function's name. */

#ifndef fmi2Functions_h
#define fmi2Functions_h
#define fmi2FunctionTypes_h
#define fmi2TypesPlatform_h

#include <stddef.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#define fmi2Version "2.0"
#define fmi2TypesPlatform "default"
#define fmi2True 1
#define fmi2False 0
#define fmi2FullName(name) name
#ifndef FMI2_Export
#define FMI2_Export __attribute__((visibility("default")))
#endif

typedef void *fmi2Component, *fmi2ComponentEnvironment, *fmi2FMUstate;
typedef unsigned int fmi2ValueReference;
typedef double fmi2Real;
typedef int fmi2Integer, fmi2Boolean;
typedef char fmi2Char, fmi2Byte;
typedef const char *fmi2String;

typedef enum { fmi2OK, fmi2Warning, fmi2Discard, fmi2Error, fmi2Fatal, fmi2Pending } fmi2Status;
typedef enum { fmi2ModelExchange, fmi2CoSimulation } fmi2Type;
typedef enum { fmi2DoStepStatus, fmi2PendingStatus, fmi2LastSuccessfulTime, fmi2Terminated } fmi2StatusKind;

typedef void (*fmi2CallbackLogger)(void *, fmi2String, fmi2Status, fmi2String, fmi2String, ...);
typedef void *(*fmi2CallbackAllocateMemory)(size_t, size_t);
typedef void (*fmi2CallbackFreeMemory)(void *);
typedef void (*fmi2StepFinished)(void *, fmi2Status);

typedef struct {
    fmi2CallbackLogger logger;
    fmi2CallbackAllocateMemory allocateMemory;
    fmi2CallbackFreeMemory freeMemory;
    fmi2StepFinished stepFinished;
    void *componentEnvironment;
} fmi2CallbackFunctions;

typedef struct {
    int newDiscreteStatesNeeded, terminateSimulation, nominalsOfContinuousStatesChanged;
    int valuesOfContinuousStatesChanged, nextEventTimeDefined;
    double nextEventTime;
} fmi2EventInfo;

#define HARDLOOP_DECLARE(result, name, ...)         \
    typedef result fmi2##name##TYPE(__VA_ARGS__);   \
    FMI2_Export fmi2##name##TYPE fmi2##name;
#define HARDLOOP_PLAIN(name) HARDLOOP_DECLARE(fmi2Status, name, void *)
#define HARDLOOP_CALL(name, ...) HARDLOOP_DECLARE(fmi2Status, name, void *, __VA_ARGS__)
#define HARDLOOP_ACCESS(type)                                             \
    HARDLOOP_CALL(Get##type, const unsigned *, size_t, fmi2##type *)      \
    HARDLOOP_CALL(Set##type, const unsigned *, size_t, const fmi2##type *) \
    HARDLOOP_CALL(Get##type##Status, fmi2StatusKind, fmi2##type *)

HARDLOOP_DECLARE(const char *, GetTypesPlatform, void)
HARDLOOP_DECLARE(const char *, GetVersion, void)
HARDLOOP_DECLARE(void *, Instantiate, fmi2String, fmi2Type, fmi2String, fmi2String, const fmi2CallbackFunctions *, int, int)
HARDLOOP_DECLARE(void, FreeInstance, void *)
HARDLOOP_CALL(SetDebugLogging, int, size_t, const fmi2String *)
HARDLOOP_CALL(SetupExperiment, int, double, double, int, double)
HARDLOOP_PLAIN(EnterInitializationMode)
HARDLOOP_PLAIN(ExitInitializationMode)
HARDLOOP_PLAIN(Terminate)
HARDLOOP_PLAIN(Reset)
HARDLOOP_ACCESS(Real)
HARDLOOP_ACCESS(Integer)
HARDLOOP_ACCESS(Boolean)
HARDLOOP_ACCESS(String)
HARDLOOP_CALL(GetFMUstate, void **)
HARDLOOP_CALL(SetFMUstate, void *)
HARDLOOP_CALL(FreeFMUstate, void **)
HARDLOOP_CALL(SerializedFMUstateSize, void *, size_t *)
HARDLOOP_CALL(SerializeFMUstate, void *, char *, size_t)
HARDLOOP_CALL(DeSerializeFMUstate, const char *, size_t, void **)
HARDLOOP_CALL(GetDirectionalDerivative, const unsigned *, size_t, const unsigned *, size_t, const double *, double *)

/* Model exchange. */
HARDLOOP_PLAIN(EnterEventMode)
HARDLOOP_PLAIN(EnterContinuousTimeMode)
HARDLOOP_CALL(NewDiscreteStates, fmi2EventInfo *)
HARDLOOP_CALL(CompletedIntegratorStep, int, int *, int *)
HARDLOOP_CALL(SetTime, double)
HARDLOOP_CALL(SetContinuousStates, const double *, size_t)
HARDLOOP_CALL(GetDerivatives, double *, size_t)
HARDLOOP_CALL(GetEventIndicators, double *, size_t)
HARDLOOP_CALL(GetContinuousStates, double *, size_t)
HARDLOOP_CALL(GetNominalsOfContinuousStates, double *, size_t)

/* Co-simulation. */
HARDLOOP_CALL(SetRealInputDerivatives, const unsigned *, size_t, const int *, const double *)
HARDLOOP_CALL(GetRealOutputDerivatives, const unsigned *, size_t, const int *, double *)
HARDLOOP_CALL(DoStep, double, double, int)
HARDLOOP_PLAIN(CancelStep)
HARDLOOP_CALL(GetStatus, fmi2StatusKind, fmi2Status *)

#ifdef __cplusplus
}
#endif
#endif
