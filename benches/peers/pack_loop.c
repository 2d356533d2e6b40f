/* Drives the FMU of Pack.mo as a bench does: set the inputs, take a step, get the outputs. */
#include <stdbool.h>

#include "fmi2.h"

enum { INPUTS = 5, OUTPUTS = 4, STATES = 3 * 96 + 1 };

/* Euler's method through model exchange, which evaluates the model only once. */
static int euler(fmi2Component fmu, double *states, double step) {
    double rates[STATES];
    int status = fmi2GetDerivatives(fmu, rates, STATES);
    for (int k = 0; k < STATES; k++)
        states[k] += step * rates[k];
    return status | fmi2SetContinuousStates(fmu, states, STATES);
}

/* `references` has those of the inputs, and then those of the outputs. Returns 0 on success. */
int drive(fmi2Component fmu, bool exchange, int steps, int substeps, double step,
          const fmi2ValueReference *references, const double *inputs, double *outputs) {
    double states[STATES], substep = step / substeps;
    int status = exchange ? fmi2GetContinuousStates(fmu, states, STATES) : fmi2OK;
    for (int k = 0; k < steps && !status; k++) {
        status |= fmi2SetReal(fmu, references, INPUTS, inputs + k * INPUTS);
        for (int sub = 0; sub < substeps; sub++) {
            double time = k * step + sub * substep;
            status |= exchange ? euler(fmu, states, substep)
                               : (int)fmi2DoStep(fmu, time, substep, fmi2True);
        }
        status |= fmi2GetReal(fmu, references + INPUTS, OUTPUTS, outputs + k * OUTPUTS);
    }
    return status;
}
