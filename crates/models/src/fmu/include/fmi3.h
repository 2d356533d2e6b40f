/* The C interface of FMI 3.0, which an importer must give to an FMU that it compiles.
 * It stands for all three of the standard's headers, and never prefixes a function's name. */

#ifndef fmi3Functions_h
#define fmi3Functions_h
#define fmi3FunctionTypes_h
#define fmi3PlatformTypes_h

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#define fmi3Version "3.0"
#define fmi3True true
#define fmi3False false
#define fmi3ClockActive true
#define fmi3ClockInactive false
#define fmi3FullName(name) name
#ifndef FMI3_Export
#define FMI3_Export __attribute__((visibility("default")))
#endif

typedef void *fmi3Instance, *fmi3InstanceEnvironment, *fmi3FMUState;
typedef uint32_t fmi3ValueReference;
typedef char fmi3Char;
typedef uint8_t fmi3Byte;
typedef const uint8_t *fmi3Binary;
typedef bool fmi3Clock;

typedef enum { fmi3OK, fmi3Warning, fmi3Discard, fmi3Error, fmi3Fatal } fmi3Status;
typedef enum { fmi3Independent, fmi3Constant, fmi3Fixed, fmi3Tunable, fmi3Discrete, fmi3Dependent } fmi3DependencyKind;
typedef enum { fmi3IntervalNotYetKnown, fmi3IntervalUnchanged, fmi3IntervalChanged } fmi3IntervalQualifier;

typedef void (*fmi3LogMessageCallback)(void *, fmi3Status, const char *, const char *);
typedef void (*fmi3ClockUpdateCallback)(void *);
typedef void (*fmi3IntermediateUpdateCallback)(void *, double, bool, bool, bool, bool, bool *, double *);
typedef void (*fmi3LockPreemptionCallback)(void);
typedef void (*fmi3UnlockPreemptionCallback)(void);

#define HARDLOOP_DECLARE(result, name, ...)       \
    typedef result fmi3##name##TYPE(__VA_ARGS__); \
    FMI3_Export fmi3##name##TYPE fmi3##name;
#define HARDLOOP_MAKER(name, ...) \
    HARDLOOP_DECLARE(void *, Instantiate##name, const char *, const char *, const char *, bool, bool, __VA_ARGS__)
#define HARDLOOP_PLAIN(name) HARDLOOP_DECLARE(fmi3Status, name, void *)
#define HARDLOOP_CALL(name, ...) HARDLOOP_DECLARE(fmi3Status, name, void *, __VA_ARGS__)
/* A function of a list of variables. */
#define HARDLOOP_EACH(name, ...) HARDLOOP_CALL(name, const uint32_t *, size_t, __VA_ARGS__)
#define HARDLOOP_TYPE(name, type)                  \
    typedef type fmi3##name;                       \
    HARDLOOP_EACH(Get##name, fmi3##name *, size_t) \
    HARDLOOP_EACH(Set##name, const fmi3##name *, size_t)

HARDLOOP_TYPE(Float32, float)
HARDLOOP_TYPE(Float64, double)
HARDLOOP_TYPE(Int8, int8_t)
HARDLOOP_TYPE(UInt8, uint8_t)
HARDLOOP_TYPE(Int16, int16_t)
HARDLOOP_TYPE(UInt16, uint16_t)
HARDLOOP_TYPE(Int32, int32_t)
HARDLOOP_TYPE(UInt32, uint32_t)
HARDLOOP_TYPE(Int64, int64_t)
HARDLOOP_TYPE(UInt64, uint64_t)
HARDLOOP_TYPE(Boolean, bool)
HARDLOOP_TYPE(String, const char *)
HARDLOOP_EACH(GetBinary, size_t *, fmi3Binary *, size_t)
HARDLOOP_EACH(SetBinary, const size_t *, const fmi3Binary *, size_t)

HARDLOOP_DECLARE(const char *, GetVersion, void)
HARDLOOP_MAKER(ModelExchange, void *, fmi3LogMessageCallback)
HARDLOOP_MAKER(CoSimulation, bool, bool, const uint32_t *, size_t, void *, fmi3LogMessageCallback, fmi3IntermediateUpdateCallback)
HARDLOOP_MAKER(ScheduledExecution, void *, fmi3LogMessageCallback, fmi3ClockUpdateCallback, fmi3LockPreemptionCallback, fmi3UnlockPreemptionCallback)
HARDLOOP_DECLARE(void, FreeInstance, void *)
HARDLOOP_CALL(SetDebugLogging, bool, size_t, const fmi3String *)
HARDLOOP_CALL(EnterInitializationMode, bool, double, double, bool, double)
HARDLOOP_PLAIN(ExitInitializationMode)
HARDLOOP_PLAIN(EnterConfigurationMode)
HARDLOOP_PLAIN(ExitConfigurationMode)
HARDLOOP_PLAIN(EnterEventMode)
HARDLOOP_PLAIN(Terminate)
HARDLOOP_PLAIN(Reset)

HARDLOOP_CALL(GetFMUState, void **)
HARDLOOP_CALL(SetFMUState, void *)
HARDLOOP_CALL(FreeFMUState, void **)
HARDLOOP_CALL(SerializedFMUStateSize, void *, size_t *)
HARDLOOP_CALL(SerializeFMUState, void *, uint8_t *, size_t)
HARDLOOP_CALL(DeserializeFMUState, const uint8_t *, size_t, void **)

HARDLOOP_CALL(GetNumberOfVariableDependencies, uint32_t, size_t *)
HARDLOOP_CALL(GetVariableDependencies, uint32_t, size_t *, uint32_t *, size_t *, fmi3DependencyKind *, size_t)
HARDLOOP_EACH(GetDirectionalDerivative, const uint32_t *, size_t, const double *, size_t, double *, size_t)
HARDLOOP_EACH(GetAdjointDerivative, const uint32_t *, size_t, const double *, size_t, double *, size_t)

/* Clocks and events. */
HARDLOOP_EACH(GetClock, bool *)
HARDLOOP_EACH(SetClock, const bool *)
HARDLOOP_EACH(GetIntervalDecimal, double *, fmi3IntervalQualifier *)
HARDLOOP_EACH(GetIntervalFraction, uint64_t *, uint64_t *, fmi3IntervalQualifier *)
HARDLOOP_EACH(SetIntervalDecimal, const double *)
HARDLOOP_EACH(SetIntervalFraction, const uint64_t *, const uint64_t *)
HARDLOOP_EACH(GetShiftDecimal, double *)
HARDLOOP_EACH(GetShiftFraction, uint64_t *, uint64_t *)
HARDLOOP_EACH(SetShiftDecimal, const double *)
HARDLOOP_EACH(SetShiftFraction, const uint64_t *, const uint64_t *)
HARDLOOP_PLAIN(EvaluateDiscreteStates)
HARDLOOP_CALL(UpdateDiscreteStates, bool *, bool *, bool *, bool *, bool *, double *)

/* Model exchange. */
HARDLOOP_PLAIN(EnterContinuousTimeMode)
HARDLOOP_CALL(CompletedIntegratorStep, bool, bool *, bool *)
HARDLOOP_CALL(SetTime, double)
HARDLOOP_CALL(SetContinuousStates, const double *, size_t)
HARDLOOP_CALL(GetContinuousStateDerivatives, double *, size_t)
HARDLOOP_CALL(GetEventIndicators, double *, size_t)
HARDLOOP_CALL(GetContinuousStates, double *, size_t)
HARDLOOP_CALL(GetNominalsOfContinuousStates, double *, size_t)
HARDLOOP_CALL(GetNumberOfEventIndicators, size_t *)
HARDLOOP_CALL(GetNumberOfContinuousStates, size_t *)

/* Co-simulation and scheduled execution. */
HARDLOOP_PLAIN(EnterStepMode)
HARDLOOP_EACH(GetOutputDerivatives, const int32_t *, double *, size_t)
HARDLOOP_CALL(DoStep, double, double, bool, bool *, bool *, bool *, double *)
HARDLOOP_CALL(ActivateModelPartition, uint32_t, double)

#ifdef __cplusplus
}
#endif
#endif
