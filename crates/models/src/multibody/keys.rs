//! The keys of a mechanism's model file. [`hardloop_core::keys`] explains the notation.

use crate::keys::{MODEL_FILE, TABLE_DATA};

/// The newest format that this release reads.
pub(super) const FORMAT: i64 = 1;

hardloop_core::key_tables! {
    MECHANISM extends MODEL_FILE {
        planar = "flag: Everything moves in the xy plane, and vectors are [x, y].";
        gravity = "vector: The acceleration of gravity.";
        start = "'assembled equilibrium': Whether it starts as assembled, or first sinks to rest.";
        needs = "texts: The names of bodies that an including file supplies.";
        input = "{INPUT}: Values that a rig supplies, held through each step.";
        state = "{STATE}: States, each with the formula of its rate.";
        expression = "{formula | MODEL_EXPRESSION}: Named formulas, which are outputs too.";
        table = "{MODEL_TABLE}: Look-up tables, which formulas call by name.";
        points = "{point | POINT}: Named points, in world axes in the drawn pose.";
        body = "{BODY}: The bodies. The fixed one is `ground`.";
        include = "{INCLUDE}: Other model files, and URDF files, that are parts of this one.";
        joint = "{JOINT}: The joints.";
        coupling = "{COUPLING}: Gears, racks and screws, which tie one joint to another.";
        marker = "{MARKER}: Frames whose motion can be read.";
        alignment = "{ALIGNMENT}: Wheels whose camber and toe can be read.";
        spring = "{SPRING}: Springs, along a line, on a joint or between two joints.";
        damper = "{DAMPER}: Dampers, along a line, on a joint or between two joints.";
        bushing = "{BUSHING}: Elastic mounts, with a spring and a damper in each direction.";
        stop = "{STOP}: Bump stops and joints' limits.";
        friction = "{FRICTION}: Friction, along a line or on a joint.";
        brake = "{BRAKE}: Friction that sticks.";
        actuator = "{ACTUATOR}: Given forces, along a line or on a joint.";
        force = "{FORCE}: Force and torque vectors on a body.";
        payload = "{PAYLOAD}: Point masses that can change, or be estimated.";
        incline = "{INCLINE}: Turns gravity, as if the road were not level.";
        tyre = "{TYRE}: Tyres.";
        road = "{ROAD}: The road's features.";
    }

    INSTANCE {
        for = r#"{text}: Repeats this entry over ranges, as in `{ i = "1 to n" }`."#;
        when = "flag: Keeps only the copies for which this is true.";
    }

    INPUT extends INSTANCE {
        unit = "text: The unit that its source is converted to.";
        default = "number: Its value if the rig gives no source.";
    }

    STATE extends INSTANCE {
        rate = "formula: Its change in each second.";
        initial = "number: Its value at the start, or the first guess at its equilibrium.";
        unit = "text: Its unit.";
        min = "number: The least value that it can have.";
        max = "number: The greatest value that it can have.";
        nominal = "number: The least size against which its error is judged.";
        start = "'initial equilibrium': Whether it starts at `initial`, or first settles.";
    }

    MODEL_EXPRESSION extends INSTANCE {
        value = "formula: The formula.";
        unit = "text: Its unit.";
    }

    MODEL_TABLE extends INSTANCE, TABLE_DATA {
        unit = "text: The unit of its values.";
    }

    POINT extends INSTANCE {
        at = "point: Where it is.";
        frame = "text: A URDF link, in whose own axes `at` is given.";
    }

    BODY extends INSTANCE {
        type = "'rigid box bar point': How its mass is spread.";
        mass = "number: Its mass.";
        centre for "rigid box" = "point: The centre of mass of a rigid body or a box.";
        inertia for "rigid" = "rotation: About the centre: [xx, yy, zz], [xx, yy, zz, xy, xz, yz] or one number.";
        rotation for "rigid box" = "rotation: [roll, pitch, yaw] of the inertia's axes, or of the box.";
        size for "box" = "vector: A box's edges.";
        from for "bar" = "point: A bar's first end.";
        to for "bar" = "point: A bar's second end.";
        length for "bar" = "number: A bar's length, if its ends are only drawn roughly.";
        at for "point" = "point: Where a point mass is.";
        velocity = "vector: The starting velocity of its centre of mass.";
        angular_velocity = "rotation: Its starting angular velocity.";
    }

    POINT_ON_BODY extends INSTANCE {
        body = "text: The body that it is on.";
        at = "point: Where it is, if not at the centre of mass.";
    }

    MARKER extends POINT_ON_BODY {
        rotation = "rotation: [roll, pitch, yaw] of its axes.";
    }

    ALIGNMENT extends INSTANCE {
        wheel = "text: The wheel's body, or the upright.";
        chassis = "text: The body that the angles are measured against.";
        outward = "vector: The wheel's axle, pointing away from the vehicle.";
        forward = "vector: The vehicle's forward direction, if not the x axis of the chassis's file.";
        up = "vector: The vehicle's upward direction, if not that of the chassis's file.";
    }

    INCLUDE extends INSTANCE {
        model = "text: The model file or URDF file.";
        at = "point: Where its origin goes.";
        rotation = "rotation: [roll, pitch, yaw] of its axes.";
        mirror = "'none x y z': The axis that is reversed first.";
        params for "model" = "{parameter}: Values for its parameters.";
        bodies for "model" = "table: The body for each name in its `needs`.";
        inputs = "table: Values for its inputs. Those left out become inputs of the whole model.";
        on for "urdf" = "text: The body that a URDF file's root link is fixed to.";
        floating for "urdf" = "flag: A URDF file's root link is free.";
        initial for "urdf" = "table: The starting values of a URDF file's joints.";
        initial_rate for "urdf" = "table: The starting rates of a URDF file's joints.";
        limits for "urdf" = "flag: `false` ignores a URDF file's limits of position and effort.";
        limit_stiffness for "urdf" = "number: The stiffness of the stops at URDF joints' limits, if not chosen for each.";
        limit_damping for "urdf" = "number: The damping of those stops.";
        check_inertia for "urdf" = "flag: `false` accepts URDF inertias that no real body can have.";
    }

    JOINT extends INSTANCE {
        type = "'revolute prismatic spherical universal cylindrical distance point-on-plane fixed free': The motion that it allows.";
        bodies = "[text]: Two bodies. Its coordinates measure the second against the first.";
        at for "revolute planar-revolute prismatic spherical universal cylindrical point-on-plane fixed" = "point: Where it is.";
        points for "revolute planar-revolute prismatic spherical universal cylindrical distance point-on-plane" = "[point]: One point on each body, in place of `at`.";
        axis for "revolute prismatic universal cylindrical" = "vector: Its axis.";
        towards for "revolute prismatic universal cylindrical" = "point: A second point on its axis, in place of `axis`.";
        second_axis for "universal" = "vector: A universal joint's axis on the second body.";
        normal for "point-on-plane" = "vector: The normal of the plane, which is on the first body.";
        length for "distance" = "number: A distance joint's length, if not as drawn.";
        as_drawn for "revolute planar-revolute prismatic universal cylindrical" = "number: The first coordinate's value in the drawn pose.";
        initial for "revolute planar-revolute prismatic universal cylindrical" = "number: Its value at the start.";
        initial_rate for "revolute planar-revolute prismatic universal cylindrical" = "number: Its rate at the start.";
        drive for "revolute planar-revolute prismatic universal cylindrical distance point-on-plane" = "number: A value that it must follow. It may use the inputs.";
        drive_rate for "revolute planar-revolute prismatic universal cylindrical distance point-on-plane" = "number: A rate that it must follow. It may use the inputs.";
    }

    COUPLING extends INSTANCE {
        joints = "[text]: Two joints. The second follows the first.";
        ratio = "number: How far the second moves for each radian or metre of the first.";
        offset = "number: The second's value where the first is zero, if not as drawn.";
    }

    LINE_OF_ACTION extends INSTANCE {
        bodies = "[text]: The two bodies that it acts between.";
        points = "[point]: Its end on each body.";
        joint for "joint" = "text: The joint that it acts on, in place of `bodies` and `points`.";
        coordinate for "joint" = "text: Which of the joint's two coordinates it acts on.";
    }

    LINE_OR_TWO_JOINTS extends LINE_OF_ACTION {
        joints for "joints" = "[text]: Two joints. It acts on the second's coordinate less `ratio` times the first's.";
        ratio for "joints" = "number: The factor on the first of `joints`.";
    }

    SPRING extends LINE_OR_TWO_JOINTS {
        stiffness = "number: The force over the deflection. It may use the inputs.";
        curve = "[vector]: Points of [deflection, force], in place of `stiffness`.";
        rest = "number: The length or angle at rest, if not as drawn.";
        preload = "number: The force at `rest`.";
        damping = "number: The force over the rate.";
    }

    DAMPER extends LINE_OR_TWO_JOINTS {
        damping = "number: The force over the rate, or a factor on `curve`. It may use the inputs.";
        curve = "[vector]: Points of [rate, force].";
    }

    BUSHING extends INSTANCE {
        bodies = "[text]: Two bodies. Its axes are fixed in the first.";
        at = "point: Its centre.";
        points = "[point]: Its centre on each body, in place of `at`.";
        rotation = "rotation: [roll, pitch, yaw] of its axes.";
        axis = "vector: Its z axis, in place of `rotation`.";
        towards = "point: A point on its z axis, in place of `axis`.";
        x_axis = "vector: The direction of its x axis, with `axis` or `towards`.";
        stiffness = "rotation: The stiffness along each axis, or one for all. It may use the inputs.";
        damping = "rotation: The damping along each axis, or one for all. It may use the inputs.";
        preload = "vector: The force on the second body at no deflection. It may use the inputs.";
        angular_stiffness = "rotation: The stiffness about each axis, or one for all. It may use the inputs.";
        angular_damping = "rotation: The damping about each axis, or one for all. It may use the inputs.";
        angular_preload = "rotation: The torque on the second body at no deflection. It may use the inputs.";
        curve = "BUSHING_CURVES: Nonlinear springs, which add to the stiffness.";
    }

    BUSHING_CURVES {
        x = "[vector]: Points of [deflection, force] along x.";
        y = "[vector]: Points of [deflection, force] along y.";
        z = "[vector]: Points of [deflection, force] along z.";
        rx = "[vector]: Points of [angle, torque] about x.";
        ry = "[vector]: Points of [angle, torque] about y.";
        rz = "[vector]: Points of [angle, torque] about z.";
    }

    STOP extends LINE_OF_ACTION {
        min = "number: The length or angle below which it pushes.";
        max = "number: The length or angle above which it pushes.";
        stiffness = "number: The stiffness of the contact.";
        damping = "number: The damping of the contact.";
    }

    FORCE_OR_TORQUE extends LINE_OF_ACTION {
        force = "number: The force, on a length. It may use the inputs.";
        torque = "number: The torque, on an angle. It may use the inputs.";
    }

    FRICTION extends FORCE_OR_TORQUE {
        speed = "number: The rate over which a smooth friction builds up. Without it, the friction sticks.";
    }

    BRAKE extends FORCE_OR_TORQUE {
        stiffness = "number: Its stiffness while it sticks.";
        damping = "number: Its damping while it sticks.";
    }

    ACTUATOR extends FORCE_OR_TORQUE {}

    FORCE extends POINT_ON_BODY {
        force = "vector: The force. It may use the inputs.";
        torque = "rotation: The torque. It may use the inputs.";
        axes = "'world body': The axes that both are given in.";
        against = "text: The body that takes the reaction.";
    }

    PAYLOAD extends POINT_ON_BODY {
        mass = "number: Its mass. It may use the inputs.";
    }

    INCLINE extends INSTANCE {
        body = "text: The body whose x axis points ahead.";
        grade = "number: The rise for each metre ahead. It may use the inputs.";
        bank = "number: The rise for each metre to the left. It may use the inputs.";
        lift = "number: The road's upward acceleration. It may use the inputs.";
    }

    TYRE extends POINT_ON_BODY, TYRE_GRIP {
        radius = "number: The unloaded radius.";
        stiffness = "number: The vertical stiffness.";
        damping = "number: The vertical damping.";
        road = "number: A height that adds to the road's. It may use the inputs.";
        road_rate = "number: The rate of that height.";
        distance = "number: How far the road has been pulled back under a model that stays in place.";
    }

    TYRE_GRIP {
        longitudinal = "MAGIC_FORMULA: The force over the load, against the slip ratio.";
        lateral = "MAGIC_FORMULA: The force over the load, against the tangent of the slip angle.";
        axis = "vector: The axle, pointing left.";
        rated_load = "number: The load at which those curves hold.";
        load_sensitivity = "number: How much of the grip is lost as the load rises.";
        trail = "number: The pneumatic trail in small slip.";
        rolling_resistance = "number: The drag over the load.";
        grip = "number: A factor on the road's friction. It may use the inputs.";
        road_slope = "number: The rise of that height for each metre ahead.";
    }

    MAGIC_FORMULA {
        B = "number: The stiffness factor.";
        C = "number: The shape factor.";
        D = "number: The peak.";
        E = "number: The curvature factor.";
        relaxation = "number: The distance in which a small force builds.";
    }

    ROAD extends INSTANCE {
        type = "'slope bump iso-8608 csv patch': The kind of feature.";
        grade for "slope" = "number: A slope's rise for each metre of x.";
        bank for "slope" = "number: A slope's rise for each metre of y.";
        x for "bump csv patch" = "number | [number]: Where it begins; for a patch, [from, to].";
        y for "bump iso-8608 csv patch" = "[number]: [from, to] of the strip that it is limited to.";
        length for "bump iso-8608" = "number: A bump's length, or that after which a random road repeats.";
        height for "bump" = "number: A bump's height, negative for a hole.";
        shape for "bump" = "'cosine block': A bump's shape.";
        class for "iso-8608" = "'A B C D E F G H flat': A random road's roughness.";
        seed for "iso-8608" = "number: A random road's seed.";
        file for "csv" = "text: A CSV file of the road's heights.";
        encoding for "csv" = r#"text: The CSV file's encoding, such as "gbk", where it is guessed wrongly."#;
        columns for "csv" = "[text]: The headings of its distance, and of one or two tracks.";
        friction for "patch" = "number: A patch's friction.";
    }
}
