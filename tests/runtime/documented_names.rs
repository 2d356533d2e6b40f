//! Every Rust name that the manual or an example has shown still resolves. Compiling is the test.

#![allow(unused_imports)]

use hardloop::{
    can::Network,
    cli::{main, main_with},
    control::Client,
    dynamics::Dynamics,
    fpga::Core,
    input::{Error, Loader, Node, Result},
    linalg::{Analyse, Method, Pattern, Slot, Solver, SymmetricMatrix},
    part::{Context, Need, Part, Ready},
    recording::Replay,
    rig::Recipe,
    runtime::Machine,
    signal::{Block, Fault, Port, StateVisitor},
};

// `examples/own-block` covers the methods that a block uses.
const _: () = {
    let _ = (Core::add_product, Core::invert, Core::factor, Core::solve);
    let _ = <Method as Analyse>::analyse;
    let _ = Recipe::kind;
};
