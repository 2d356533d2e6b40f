//! What an outside interface can report.

macro_rules! events {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
        /// Something that the CAN thread counts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum InterfaceEvent { $($variant,)* }

        impl InterfaceEvent {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The key in a report.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The words in a summary.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

events! {
    QueueOverflow "receive_queue_overflow" "frames lost because they came faster than steps took them",
    KernelOverflow "kernel_overflow" "frames lost in the kernel's receive queue",
    MissedByClient "missed_by_client" "frames that a slow slcan client missed",
    NoListener "unheard" "frames sent while no slcan client was listening",
    Unreadable "unreadable" "pieces of input that were no frame or command",
    TransmitQueueFull "transmit_queue_full" "times that the transmit queue filled up",
    PassiveAndBlocked "passive_and_blocked" "times that the controller was error-passive and could not send (is the ECU powered, at this bit rate?)",
    Reconfigured "reconfigured" "times that the interface came back with a mode or a bit rate that does not fit the rig, and was left unused",
    InterfaceDown "interface_down" "times that the interface went down",
    ErrorFrame "error_frames" "error frames",
    NoAcknowledge "no_acknowledge" "frames that nobody acknowledged (is the ECU powered, at this bit rate?)",
    BusError "bus_errors" "bus errors (check the termination and the bit rate)",
    ProtocolViolation "protocol_violations" "protocol violations",
    TransceiverFault "transceiver_faults" "transceiver faults (check the wiring)",
    TransmitTimeout "transmit_timeouts" "time-outs of the controller's transmitter",
    ControllerOverflow "controller_overflow" "overflows in the controller, each of at least one frame",
    ErrorWarning "error_warning" "times that the controller reached its error warning level",
    ErrorPassive "error_passive" "times that the controller went error-passive",
    BusOff "bus_off" "times that the controller went bus-off (`restart-ms 100` of `ip link` restarts it; an adapter that refuses that must be taken down and up)",
    Recovery "recoveries" "recoveries from bus-off or from an interface that was down",
}

impl InterfaceEvent {
    /// Whether each of these is a frame that someone should have had.
    pub fn loses_a_frame(self) -> bool {
        matches!(
            self,
            Self::QueueOverflow
                | Self::ControllerOverflow
                | Self::KernelOverflow
                | Self::MissedByClient
        )
    }
}
