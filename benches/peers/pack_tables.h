/* The look-up tables of Pack.mo: linear, and held beyond their ends. */
#pragma once

/* The interval of `at` that holds x, and how far along it x is. */
static inline int locate(const double *at, int count, double x, double *along) {
    int k = 0;
    while (k < count - 2 && x >= at[k + 1])
        k++;
    double share = (x - at[k]) / (at[k + 1] - at[k]);
    *along = share < 0 ? 0 : share > 1 ? 1 : share;
    return k;
}

static inline double between(const double *values, double along) {
    return values[0] + along * (values[1] - values[0]);
}

static inline double ocv(double charge) {
    static const double at[] = {-0.05, 0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.05};
    static const double volts[] = {2.0, 3.0, 3.35, 3.45, 3.55, 3.66, 3.81, 3.99, 4.2, 4.6};
    double along;
    int k = locate(at, 10, charge, &along);
    return between(volts + k, along);
}

static inline double resistance(double temperature, double charge) {
    static const double temperatures[] = {-20, 0, 20, 40, 60}, charges[] = {0, 0.3, 1};
    static const double ohms[5][3] = {
        {0.0080, 0.0056, 0.0050}, {0.0034, 0.0024, 0.0021}, {0.0017, 0.0012, 0.0011},
        {0.0011, 0.0008, 0.0007}, {0.0009, 0.0007, 0.0006},
    };
    double down, across;
    int row = locate(temperatures, 5, temperature, &down);
    int column = locate(charges, 3, charge, &across);
    double ends[] = {between(ohms[row] + column, across), between(ohms[row + 1] + column, across)};
    return between(ends, down);
}

static inline double inverter(double volts) {
    static const double at[] = {1.5, 2.5, 4.5, 5}, shares[] = {0, 1, 1, 0};
    double along;
    int k = locate(at, 4, volts, &along);
    return between(shares + k, along);
}
