//! The keys of the rig sections that concern models. [`hardloop_core::keys`] explains the notation.

use hardloop_core::keys::BLOCK;

hardloop_core::key_tables! {
    PLANT extends BLOCK {
        model = "text: A model file or a URDF file.";
        params = "{parameter}: Values for the model's parameters.";
        inputs = "table: A formula for each of the model's inputs.";
        formulation for "mechanism" = "'auto penalty semi-recursive index-1': A mechanism's coordinates and method.";
        solver for "mechanism" = "'auto ldlt dense-lu sparse-lu schur klu umfpack cholmod fpga': A mechanism's linear solver.";
        ordering for "mechanism" = "'auto natural amd colamd nested-dissection': The order in which the solver eliminates.";
        trim for "aircraft" = "TRIM: The steady flight that an aircraft starts in.";
        initial for "aircraft" = "table: An aircraft's starting states and commands, by name.";
        integrator = "'rosenbrock euler heun rk4 ab2 ab3': The integrator of an aircraft, or of a model's `[state]`s.";
        tolerance for "mechanism" = "number: The error of a sub-step of `rosenbrock`, relative to each state's size.";
    }

    TRIM {
        altitude = "number: The altitude, in the model's units.";
        speed = "number: The true airspeed, in the model's units.";
        mach = "number: The Mach number, in place of `speed`.";
        climb = "number: The flight-path angle, in degrees.";
        turn_rate = "number: In degrees a second, positive to the right.";
        heading = "number: The yaw angle, in degrees.";
        beta = "number: A side-slip to hold, in degrees.";
        exact = "flag: `false` holds `beta` and level wings, and only minimises the accelerations.";
    }

    FMU extends BLOCK {
        file = "text: The FMU, or a folder that holds an unpacked one.";
        params = "table: Start values, each in the FMU's own unit.";
        inputs = "table: A formula for each input.";
        tolerance = "number: The tolerance of its solver.";
        start_time = "number: Its own time at t = 0, in seconds.";
        fixed_step = "number: The step in seconds that it must take, or 0 for any.";
        log = "'all warnings none': Which of its messages are shown.";
    }

    SENSOR extends BLOCK {
        measures for "signal" = "formula: The signal or expression that it measures, if it has no `kind`.";
        unit for "signal" = "text: The unit of what it `measures`.";
        kind = "'encoder wheel-speed displacement gyroscope accelerometer imu position-fix': What it is.";
        on for "encoder wheel-speed displacement gyroscope accelerometer imu position-fix" = "texts: The joint, element, body or marker that it is on; or two frames, for a displacement.";
        radius for "wheel-speed" = "number: Makes a wheel speed read in m/s.";
        signed for "wheel-speed" = "flag: `false` makes a wheel speed blind to direction.";
        at for "gyroscope accelerometer imu position-fix" = "[number]: Where it is mounted, in the frame's own axes.";
        rotation for "gyroscope accelerometer imu" = "[number] | number: How it is turned: [roll, pitch, yaw].";
        axes for "gyroscope accelerometer position-fix" = r#"text: The channels that it has, such as "xz"."#;
        origin for "position-fix" = "[number]: [latitude, longitude] of the origin, which makes a fix read in degrees.";
        noise = "number | table: The standard deviation of each sample's Gaussian noise.";
        bias = "number | table: A constant error, of which an observer is not told.";
        drift = "number | table: The standard deviation of the bias's change in one second.";
        resolution = "number | table: Readings are whole multiples of this.";
        range = "[number] | table: [least, most]. Readings saturate there.";
        wrap = "number | table: Readings lie from 0 to this, as an angle's do.";
        delay = "time: The age of samples when they come.";
        dropout = "number: The chance that a sample is lost.";
        available = "formula: There are no samples while this is 0.";
        source = "formula | table: Where a real sensor's readings are. It is then not simulated.";
        count = "formula | table: A signal whose change marks a new reading.";
        gate = "number | table: How many standard deviations from its prediction make a sample an outlier.";
        stuck_after = "number | table: How many equal samples mean that it is stuck; 0 for never.";
        timeout = "time: The silence after which an observer takes it to have failed.";
    }

    OBSERVER extends PLANT {
        sensors = "texts: The names of the sensors that it uses.";
        filter = "'error-ekf error-ekf-exact error-ekf-force error-ekf-adaptive discrete-ekf unscented': The Kalman filter.";
        unknown = "table: Inputs and parameters to estimate, each with `sigma`, `drift`, `adapt`, `time_constant`, `rate` and `range`.";
        bias = "table: Sensors whose bias is estimated, each with `sigma`, `drift` and `time_constant`.";
        coordinates = "UNCERTAINTY: The uncertainty of the model's coordinates.";
        velocities = "UNCERTAINTY: The uncertainty of the model's velocities.";
        forces = "UNCERTAINTY: The uncertainty of the forces that `error-ekf-force` estimates, as accelerations.";
        states = "table: The `sigma`, `drift` and `adapt` of single states, which `check` lists.";
        ignore = "texts: States that nothing depends on, such as a wheel's angle.";
        window = "time: How far back `error-ekf-adaptive` weighs the innovations.";
        linearise_every = "time: How often the Jacobians are renewed.";
        valid_while = "formula: Where its model holds, from the model's own outputs and inputs.";
        idle_after = "time: It stops computing once all sensors have been silent for this long.";
        input_timeout = "time: It stops computing while a message that an input names has been away for this long.";
    }

    UNCERTAINTY {
        sigma = "number: The standard deviation at a start.";
        drift = "number: The standard deviation of the change in one second that the model does not explain.";
        adapt = "number: The most that the adaptive filter multiplies `drift` by.";
    }

    TABLE_DATA {
        at = "[number]: The first input's rising breakpoints.";
        second_at = "[number]: The second input's breakpoints.";
        third_at = "[number]: The third input's breakpoints.";
        values = "[number | [number | [number]]]: A value for each point of `at`, nested once more for each further input.";
        file = "text: A CSV file with a row for each point, or with a grid, in place of the lists.";
        encoding = r#"text: The CSV file's encoding, such as "gbk", where it is guessed wrongly."#;
        columns = "[text]: The headings of the inputs' columns, and last that of the values.";
    }

    MODEL_FILE {
        format = "version: The version of the file format.";
        description = "text: One line about the model.";
        params = "{parameter}: Values that a rig can change. Each may use those above it.";
    }
}
