//! The keys of an aircraft's model file. [`hardloop_core::keys`] explains the notation.

use crate::keys::MODEL_FILE;

hardloop_core::key_tables! {
    AIRCRAFT extends MODEL_FILE {
        type = "'aircraft': Makes this file an aircraft, and not a mechanism.";
        units = "'si us': The units of the file. Angles are in degrees in both.";
        extrapolate = "flag: Continue every table linearly beyond its ends.";
        body = "AIRCRAFT_BODY: The mass and the inertia.";
        geometry = "GEOMETRY: The reference area and lengths.";
        aerodynamics = "AERODYNAMICS: Where the aerodynamic coefficients come from.";
        control = "{CONTROL}: The control surfaces.";
        flap = "FLAP: A flap that follows a schedule.";
        engine = "ENGINE: The engine.";
        environment = "ENVIRONMENT: The atmosphere and gravity.";
        points = "{vector}: Where sensors are, from the moment reference.";
    }

    DAVEML_SOURCE {
        daveml = "text: A DAVE-ML file that gives the values. Empty text counts as absent.";
        set = "table: Constants for that file's variables, in its own units.";
    }

    AIRCRAFT_BODY extends DAVEML_SOURCE {
        mass = "number: The mass.";
        ixx = "number: The moment of inertia in roll.";
        iyy = "number: The moment of inertia in pitch.";
        izz = "number: The moment of inertia in yaw.";
        ixy = "number: The product of inertia in x and y.";
        ixz = "number: The product of inertia in x and z.";
        iyz = "number: The product of inertia in y and z.";
        centre = "vector: The centre of mass, from the moment reference.";
    }

    GEOMETRY {
        area = "number: The wing's reference area.";
        span = "number: The reference span.";
        chord = "number: The reference chord.";
    }

    AERODYNAMICS extends DAVEML_SOURCE {
        polynomial = "'f16': A built-in polynomial.";
        tables = "text: A folder of the F-16's wind-tunnel tables.";
        university = "flag: Use those tables as the University of Minnesota's code does.";
        drag_axis = "'wind stability': The axis that a DAVE-ML file's drag is along.";
    }

    SERVO {
        range = "[number]: [least, most].";
        bandwidth = "number: In 1/s. Without it and `rate_limit`, it acts at once.";
        rate_limit = "number: The greatest change in a second.";
    }

    CONTROL extends SERVO {
        unit = r#"text: "deg", or "" for a ratio."#;
        trim = "number: A value that trims must keep.";
        variable = "texts: The DAVE-ML variables that it drives.";
    }

    FLAP extends SERVO {
        variable = "texts: The DAVE-ML variables that it drives.";
        per_alpha = "number: The command for each degree of the angle of attack.";
        lead = "number: The corner of the lead filter on that angle, in 1/s.";
        per_pressure_ratio = "number: The command for dynamic over static pressure.";
        offset = "number: The command's constant part.";
    }

    ENGINE {
        command = "'throttle thrust': Which of the two is the command, if both are given.";
        momentum = "number: The angular momentum of its rotor.";
        thrust = "SERVO: Thrust as the command.";
        throttle = "THROTTLE: A throttle from 0 to 1 as the command.";
    }

    THROTTLE extends DAVEML_SOURCE {
        response = "'f16': A built-in response of the power to the throttle.";
        bandwidth = "number: Of the power's response, in 1/s.";
        rate_limit = "number: The power's greatest change in a second.";
        variable = "texts: The DAVE-ML variables that the power drives.";
        altitude = "[number]: The altitude of each column of the thrust tables.";
        mach = "[number]: The Mach number of each row of the thrust tables.";
        idle = "[[number]]: The thrust at no power.";
        military = "[[number]]: The thrust at half power.";
        maximum = "[[number]]: The thrust at full power.";
    }

    ENVIRONMENT {
        atmosphere = "'us1976 f16': The atmosphere.";
        gravity = "number: The acceleration of gravity at sea level.";
        earth_radius = "number: Makes gravity fall with the square of the distance.";
    }
}
