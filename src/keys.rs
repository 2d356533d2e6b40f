//! The keys of a rig file. [`hardloop_core::keys`] explains the notation.

use hardloop_can::keys::FRAME_FAULT;
use hardloop_core::keys::{BLOCK, FORMULA_WITH_UNIT, SECTION, THREADED};
use hardloop_models::keys::TABLE_DATA;

hardloop_core::key_tables! {
    RIG {
        format = "version: The version of the file format.";
        description = "text: One line about the rig, which `check` prints.";
        extends = "text: A built-in rig or a rig file that this one changes. Tables merge key by key.";
        step = r#"time: The base step, such as "1ms" or "600Hz"."#;
        duration = r#"time: How long to simulate, such as "10s", or "forever"."#;
        seed = "number: The seed of all noise.";
        params = "{parameter}: The parameters, which `--set` changes. Each may use those above it.";
        expression = "{formula | EXPRESSION}: Formulas that become signals of these names.";
        plant = "{PLANT}: Mechanisms and aircraft, from model files.";
        fmu = "{FMU}: Models from other tools, as FMI 2 or 3 co-simulation units.";
        sensor = "{SENSOR}: Simulated sensors, and descriptions of real ones.";
        observer = "{OBSERVER}: Kalman filters that run a model and correct it from sensors.";
        measurements = "{MEASUREMENTS}: CSV files that are played as signals.";
        table = "{LOOKUP_TABLE}: Look-up tables and maps.";
        filter = "{FILTER}: Linear filters.";
        pid = "{PID}: PID controllers.";
        delay = "{DELAY}: Signals as they were some time ago.";
        integrator = "{INTEGRATOR}: Integrals of signals over time.";
        state_space = "{STATE_SPACE}: Linear models, given as the matrices A, B, C and D.";
        driver = "{DRIVER}: Drivers that follow a path at a speed.";
        hydraulic = "{HYDRAULIC}: Brake cylinders with an inlet and an outlet valve.";
        stimulus = "{STIMULUS}: Test signals.";
        action = "{ACTION}: Changes that a scenario makes at a time or on a condition.";
        inject = "{INJECT}: Faults on signals, messages and buses.";
        diagnose = "{DIAGNOSE}: Diagnostic requests that a scenario sends.";
        check = "{CHECK}: What `hardloop test` demands of the run.";
        bus = "{BUS}: CAN buses, and the messages that the rig sends and receives.";
        uds = "{UDS}: Diagnostic testers.";
        ecu = "{ECU}: Virtual ECUs, which are rigs that share only CAN frames with this one.";
        lockstep = "{LOCKSTEP}: Outside programs that run on the rig's clock.";
        link = "{LINK}: Signals to and from another rig.";
        joystick = "{JOYSTICK}: Joysticks and game pads.";
        flightgear = "{FLIGHTGEAR}: FlightGear windows that show an aircraft.";
        fpga = r#"FPGA: The core behind `solver = "fpga"`."#;
        output = "{formula | FORMULA_WITH_UNIT}: The CSV's columns, in order. Without it, every signal is one.";
        console = "CONSOLE: The console's plots and keys.";
        test = "TEST: What `hardloop test` does around the run.";
        realtime = "REALTIME: Where and how the loop runs.";
        policy = "POLICY: What follows a fault, an overrun or a failed write.";
        drill = "DRILL: Makes a block fail or stall on purpose, to try the policy.";
    }

    SIGNAL_BLOCK extends BLOCK {
        unit = "text: The unit of its signal.";
    }

    TIMING {
        at = "time: The earliest time at which it begins.";
        when = "formula: It begins in the first step from `at` on in which this is true.";
        after = "time: A delay from then.";
        for = "time: How long it lasts.";
    }

    EXPRESSION extends BLOCK, FORMULA_WITH_UNIT {}

    MEASUREMENTS extends BLOCK {
        file = "text: The CSV file.";
        encoding = r#"text: The CSV file's encoding, such as "gbk", where it is guessed wrongly."#;
        time = "text: The heading of the column of times.";
        columns = "table: A heading for each signal's name.";
    }

    LOOKUP_TABLE extends SIGNAL_BLOCK, TABLE_DATA {
        input = "formula: What is looked up.";
        second_input = "formula: A map's second input.";
        third_input = "formula: A map's third input.";
    }

    FILTER extends SIGNAL_BLOCK {
        input = "formula: What is filtered.";
        kind = "'low-pass high-pass band-pass notch transfer-function': The kind of filter.";
        frequency for "low-pass high-pass band-pass notch" = "number: The corner or centre frequency, in Hz.";
        order for "low-pass high-pass" = "number: 1 or 2.";
        damping for "low-pass high-pass band-pass notch" = "number: The damping ratio, which makes it second order.";
        numerator for "transfer-function" = "[number]: A transfer function's coefficients in s, the highest power first.";
        denominator for "transfer-function" = "[number]: A transfer function's coefficients in s, the highest power first.";
        initial = "number: The output at t = 0. Without it, the filter starts settled.";
    }

    PID extends SIGNAL_BLOCK {
        setpoint = "formula: The wanted value.";
        measurement = "formula: The actual value.";
        kp = "number: The proportional gain.";
        ki = "number: The integral gain.";
        kd = "number: The derivative gain, on the measurement.";
        derivative_lag = "time: The time constant that smooths the derivative.";
        min = "number: The least output. The integral stops there.";
        max = "number: The greatest output. The integral stops there.";
    }

    DELAY extends SIGNAL_BLOCK {
        input = "formula: What is delayed.";
        by = "time: The delay, a whole number of periods.";
        initial = "number: The output until the first input has passed.";
    }

    INTEGRATOR extends SIGNAL_BLOCK {
        input = "formula: The output's rate, per second.";
        initial = "formula: The output at t = 0, and after a reset.";
        min = "number: The least output.";
        max = "number: The greatest output.";
        reset = "formula: While this is true, the output is `initial`.";
        method = "'ab2 euler': Second order for a smooth input, or exact for one that is held.";
    }

    STATE_SPACE extends SIGNAL_BLOCK {
        input = "formula | FORMULA_WITH_UNIT | [formula | FORMULA_WITH_UNIT]: The input, or a list of them.";
        outputs = "texts | {text}: The names of several outputs, or a table of their units.";
        a = "number | [number | [number]]: The states' rates from the states, as a list of rows.";
        b = "number | [number | [number]]: The states' rates from the inputs.";
        c = "number | [number | [number]]: The outputs from the states.";
        d = "number | [number | [number]]: The outputs from the inputs. The default is zero.";
        initial = "number | [number]: The states at t = 0. The default is zero.";
    }

    DRIVER extends BLOCK {
        x = "formula: The vehicle's position along x.";
        y = "formula: The vehicle's position along y.";
        yaw = "formula: The vehicle's heading.";
        speed = "formula: The vehicle's forward speed.";
        target_speed = "formula: The wanted speed. Zero stops, and a negative one reverses.";
        path = "text | [[number]]: A list of [x, y], or a CSV file with the columns `x` and `y`.";
        encoding = r#"text: The CSV file's encoding, such as "gbk", where it is guessed wrongly."#;
        wheelbase = "number: The distance between the axles.";
        steering_ratio = "number: The steering wheel's angle over the road wheels'.";
        preview = "time: How far ahead it aims.";
        max_steer = "number: The steering wheel's greatest angle.";
        max_steer_rate = "number: The steering wheel's greatest rate.";
        acceleration = "number: What full throttle gives.";
        deceleration = "number: What full braking gives.";
    }

    HYDRAULIC extends SIGNAL_BLOCK {
        supply = "formula: The pressure before the inlet.";
        inlet = "formula: How far the inlet is open, from 0 to 1.";
        outlet = "formula: How far the outlet is open, from 0 to 1.";
        lag = "time: The time constant through the open inlet.";
        outlet_lag = "time: The time constant through the open outlet.";
    }

    STIMULUS extends SIGNAL_BLOCK, TIMING {
        shape = "'step ramp sine chirp doublet profile': The shape of the signal.";
        from for "step ramp" = "number: The value before a step or a ramp.";
        to for "step ramp" = "number: The value that a step or a ramp goes to.";
        offset for "sine chirp doublet" = "number: The middle of a sine, a chirp or a doublet.";
        amplitude for "sine chirp doublet" = "number: Its reach to each side of `offset`.";
        frequency for "sine chirp" = "number: A sine's frequency, or a chirp's first, in Hz.";
        end_frequency for "chirp" = "number: A chirp's last frequency, in Hz.";
        file for "profile" = "text: A profile's CSV file.";
        encoding for "profile" = r#"text: The CSV file's encoding, such as "gbk", where it is guessed wrongly."#;
        time for "profile" = "text: The heading of the profile's times. The default is `t` or `time`, or else the first.";
        column for "profile" = "text: The heading of the profile's column.";
        interpolate for "profile" = "flag: `false` holds each row's value until the next.";
    }

    ACTION extends BLOCK, TIMING {
        set = "table: Constants to change for good, with their values.";
        force = "table: Signals to hold while the action lasts, with their values.";
        release = "texts: Signals whose forces and faults end.";
        stop = "flag: `true` ends the run.";
    }

    SIGNAL_FAULT {
        kind = "'stuck offset gain noise drop-out drop delay repeat corrupt wrong-length frozen-counter wrong-checksum silent-node flood': The fault. The first five are on a `signal`.";
        signal = "text: The signal that it acts on.";
        probability = "number: The share of the steps in which a fault on a signal acts, or of the frames that a fault on frames touches.";
        value for "stuck drop-out" = "number: The value of a signal that is stuck or drops out.";
        by for "offset gain" = "number: The offset or the gain; for `delay`, the time.";
        sigma for "noise" = "number: The standard deviation of the noise.";
    }

    INJECT extends BLOCK, TIMING, FRAME_FAULT, SIGNAL_FAULT {}

    REQUESTS extends TIMING {
        requests = "[text | REQUEST]: Diagnostic requests, which are sent in order.";
        uds = "text: The tester that sends them.";
        every = "time: Its period. With `requests`, how often they are all sent again.";
        description = "text: Words for the verdict.";
    }

    DIAGNOSE extends THREADED, REQUESTS {}

    CHECK_RULE extends SECTION {
        description = "text: Words for the verdict.";
        every = "time: With `requests`, how often they are all sent again. Other checks judge every step.";
        from = "time: When judging begins.";
        until = "time: When judging ends.";
        always for "always" = "formula: This must be true at every step.";
        never for "never" = "formula: This must be true at no step.";
        while for "always never" = "formula: Limits `always` or `never` to the steps in which this is true.";
        eventually for "eventually" = "formula: This must be true at some step.";
        expect for "expect" = "formula: This must be true `within` a time, whenever `after` turns true.";
        after for "expect settles" = "formula: What starts the wait of `expect` or `settles`. With `requests`, a delay.";
        within for "expect settles" = "time: The time that `expect` or `settles` allows.";
        allow_already_true for "expect" = "flag: A trigger counts even if `expect` was true before it.";
        settles for "settles" = "formula: This must come to stay within `band` of `to`.";
        to for "settles" = "formula: The value that it settles to.";
        band for "settles" = "number: How far from `to` it may be.";
        rms for "rms" = "formula: The RMS of this must be from `min` to `max`.";
        min for "rms" = "number: The least RMS.";
        max for "rms" = "number: The greatest RMS.";
        window for "rms" = "time: The length of each stretch whose RMS is judged.";
        follows for "follows" = "formula: This must be within `tolerance` of the `reference`.";
        reference for "follows" = "text: A CSV file.";
        encoding for "follows" = r#"text: The CSV file's encoding, such as "gbk", where it is guessed wrongly."#;
        time for "follows" = "text: The heading of the reference's times. The default is `t` or `time`, or else the first.";
        column for "follows" = "text: The heading of the reference's column.";
        unit for "follows" = "text: The unit of the reference.";
        tolerance for "follows cycle" = "number: The greatest difference; for `cycle`, a time.";
        cycle for "cycle" = "text: A received message, as BUS.MESSAGE, that must keep its `period`.";
        period for "cycle" = "time: The time between the message's frames.";
    }

    CHECK extends REQUESTS, CHECK_RULE {}

    ECU extends THREADED {
        rig = "text: Its rig file, or a built-in rig.";
        bus = "text | {text}: The bus that it joins, or a table from its buses' names to ours.";
        params = "{parameter}: Values for its parameters.";
    }

    LOCKSTEP extends SECTION {
        command = "text: A line for the shell that starts the program.";
        socket = "text: The path at which it joins.";
        bus = "texts: The buses that it is on.";
        every = "time: Its period, a whole multiple of `step`.";
        frames = "'ticks interface': Whether frames travel in the ticks, or over the bus's own interface.";
        timeout = r#"time: How long an answer may take on the wall clock, or "forever"."#;
        join_timeout = r#"time: How long it may take to join, or "forever"."#;
    }

    LINK extends SECTION {
        listen = "texts: HOST:PORT to listen on.";
        connect = "texts: HOST:PORT to connect to.";
        key = "text: The file from `hardloop key`, which an address beyond loopback needs.";
        rig = "text: The peer's rig, which runs in this process if the link has no address.";
        params = "{parameter}: Values for the peer's parameters.";
        every = "time: The period, a whole multiple of `step`.";
        send = "texts | {formula | FORMULA_WITH_UNIT}: A list of signals, or a table of formulas.";
        receive = "texts | {LINK_INPUT}: A list of the peer's names, or a table of them.";
        timeout = "time: In real time, the age at which received signals take their safe values.";
        delay = "time: In lockstep, how old a sample is when this end takes it.";
        patience = "time: In lockstep, how long to wait for a silent peer.";
    }

    LINK_INPUT {
        unit = "text: The unit to convert it to.";
        safe = "number: Its value before the first sample and after a time-out.";
    }

    JOYSTICK extends SECTION {
        device = "text: An event file, or a part of the device's name.";
        axes = "{number | JOYSTICK_AXIS}: Each axis's code, or a table.";
        buttons = r#"{number}: Each button's code, such as "BTN_TRIGGER"."#;
        optional = "flag: `true` starts without the device, and waits for it.";
        simulated = "flag: `true` opens nothing, and keeps the safe values.";
    }

    JOYSTICK_AXIS {
        code = r#"number: The kernel's name or number, such as "ABS_Y"."#;
        range = "[number]: The values at the two ends of the travel.";
        deadzone = "number: The part of each half of the travel that reads as the centre.";
        safe = "number: The value while the device is away.";
        unit = "text: The signal's unit.";
    }

    FLIGHTGEAR extends SECTION {
        plant = "text: An aircraft, or an observer of one.";
        address = "text: HOST:PORT that FlightGear listens on.";
        every = "time: The time between packets.";
        latitude = "number: Where north is zero, in degrees.";
        longitude = "number: Where east is zero, in degrees.";
        surfaces = "SURFACES: The positions of the surfaces, from -1 to 1.";
    }

    SURFACES {
        elevator = "formula: The elevator's position.";
        aileron = "formula: The ailerons' position. Positive rolls right.";
        rudder = "formula: The rudder's position.";
        flaps = "formula: The flaps' position.";
        speedbrake = "formula: The speed brake's position.";
        spoilers = "formula: The spoilers' position.";
        gear = "formula: The landing gear's position.";
    }

    FPGA {
        device = r#"text: "auto", "model", or the path of a UIO device or a simulated one."#;
        required = "flag: Refuse to load where software would take the core's place.";
        wait = "'poll interrupt': How a step waits for the core.";
        timeout = "time: The longest wait for one factorisation or solve.";
    }

    CONSOLE {
        plots = "[texts]: The plots, each of one signal or a list of them.";
        drive = "{DRIVE_CONTROL}: Signals that keys or a game pad force.";
    }

    DRIVE_CONTROL {
        signal = "text: What it forces.";
        keys = "texts: One key, or one for each end of `range`.";
        range = "[number]: Its two ends.";
        axis = "number: An axis of the browser's standard game pad.";
        button = "number: A button of the browser's standard game pad.";
        sweep = "time: How long a key takes to reach an end.";
        stays = "flag: `true` leaves it where it is let go.";
    }

    TEST {
        setup = "texts: Shell commands that run before the buses open.";
        teardown = "texts: Shell commands that run after the buses close.";
        command_timeout = "time: How long each of those may take.";
        ecu = "texts: Commands that start once the buses are open, and must live to the end.";
        ready = "formula: Time stands at 0 until this formula of received signals is true.";
        ready_timeout = "time: How long that may take.";
        realtime = "flag: Run in real time even with no outside interface.";
        max_overruns = "number: More overruns make the run invalid.";
        max_dropped_frames = "number: More dropped frames make the run invalid.";
        max_wake_latency = "time: A later wake-up makes the run invalid.";
        max_step_time = "time: A longer step makes the run invalid.";
        allow_silence = "{formula | {formula}}: For a received message, a bus or a link, a formula that is true while it may be silent.";
        allow_saturation = "texts: The sent messages, as BUS.MESSAGE, whose values may saturate.";
        allow_no_effect = "texts: The stimuli, actions and faults that need not happen.";
        sweep = "{[any] | table}: For keys of `--set`, a list of values or `{ first, last }`. Each combination is a case.";
        case = "number: The one case of the sweep to run, counted from 1.";
    }

    PLACEMENT {
        cpu = r#"number: A core, "auto" or "any"."#;
        priority = "number: 1 to 99, or 0 for ordinary scheduling.";
    }

    REALTIME extends PLACEMENT {
        spin = "time: How long before a step the loop stops sleeping and spins.";
        strict = "flag: Refuse to run without all that real time needs.";
        threads = "{PLACEMENT}: The core and priority of each worker thread.";
    }

    POLICY {
        on_fault = "'stop safe': `safe` keeps sending the safe values until an operator resets the rig.";
        on_overrun = "'catch-up skip stop': What follows a missed deadline.";
        max_catch_up = "time: The most lag that is made up.";
        allowed_overruns = "ALLOWED_OVERRUNS: More overruns than these end the run.";
        frozen_after = "time: How late a step may be before the safe values are sent for it, or `forever`.";
        on_write_error = "'continue stop': What follows when a CSV file, recording or log cannot be written.";
    }

    ALLOWED_OVERRUNS {
        total = "number: In the whole run.";
        consecutive = "number: In a row.";
        startup = "time: For this long, overruns are not held against the limits.";
    }

    DRILL {
        block = "text: The block that fails or stalls.";
        at = "time | [time]: When it does.";
        stall = "time: How long it stalls.";
        fault = "'non-finite not-converged panic': How it fails.";
    }
}
