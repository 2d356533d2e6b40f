//! The keys of the rig sections that concern CAN. [`hardloop_core::keys`] explains the notation.

use hardloop_core::keys::SECTION;

hardloop_core::key_tables! {
    BUS {
        interface = r#"text: "virtual", a SocketCAN interface such as "can0", "slcan://127.0.0.1:PORT" or "log:FILE"."#;
        dbc = "text: The DBC file.";
        encoding = r#"text: The DBC file's encoding, such as "gbk", where it is guessed wrongly."#;
        bitrate = "number: In bit/s, for the in-process bus and for the load.";
        data_bitrate = "number: The same for the data of FD frames.";
        listen_only = "flag: Send nothing, not even safe values.";
        log = "text: A candump or ASC log to write.";
        channel = "number: This bus's channel in captures.";
        log_encoding = "text: The encoding of the logs that it reads, where it is guessed wrongly.";
        rest_bus = "REST_BUS: Play every node but the ECU under test.";
        send = "{SENT_MESSAGE}: The messages to send, by name, identifier or pattern.";
        receive = "{RECEIVED_MESSAGE}: The messages to receive, by name, identifier or pattern.";
    }

    REST_BUS {
        ecu = "texts: The nodes under test. Their messages are received, and all others are sent.";
        every = "time: The period of messages that have none.";
        except = "texts: Messages to leave out, by name or pattern.";
    }

    MESSAGE {
        id for "message" = "number: An identifier in place of the DBC's.";
        safe for "message" = "{number | json-boolean}: Each signal's value while its source has failed or is silent.";
        units for "message" = "{text}: Each signal's unit, where the DBC's is wrong or unknown.";
        ranges for "message" = "table: Each signal's [least, most], where the DBC's range is wrong.";
        counter = "text | json-boolean | COUNTER: The rolling counter's signal, or a table.";
        checksum = "json-boolean | CHECKSUM: The checksum, or `false` for none.";
        e2e for "message" = "E2E: AUTOSAR end-to-end protection.";
    }

    SENT_MESSAGE extends MESSAGE {
        every = "time: The period, in place of the DBC's cycle time.";
        phase = "time: The time of the first frame.";
        on_change = "flag: Also send as soon as the frame's bits change.";
        min_gap = "time: The least time between a frame and the next on-change one.";
        signals for "message" = "{formula}: Each signal's source. A bare signal is converted to the DBC's unit.";
        values for "message" = "{number | json-boolean}: Each signal's constant, or a label of its value table.";
        source = "number: The J1939 source address.";
    }

    RECEIVED_MESSAGE extends MESSAGE {
        timeout = "time: The silence after which the signals take their safe values.";
        source = r#"number: The J1939 source address, or "any"."#;
    }

    COUNTER {
        signal = "text: The signal that holds it.";
        min = "number: Its first value.";
        max = "number: Its last value.";
        max_jump = "number: A greater advance between two frames counts as an error.";
    }

    CHECKSUM {
        signal = "text: The signal that holds it.";
        method = "'crc xor sum subtract': How it is computed.";
        over = r#"number | [number]: What it covers, in order: "data", "data[0-6]", "id", "id_low_first", "length", "table" or a byte."#;
        init = "number: The starting value.";
        xor_out = "number: What the result is XORed with.";
        table = "[number]: One byte for each value of the counter.";
        nibbles for "xor sum subtract" = "flag: Sum or XOR half-bytes.";
        poly for "crc" = "number: A CRC's polynomial, without its top bit.";
        width for "crc" = "number: A CRC's bits.";
        reflect_in for "crc" = "flag: A CRC takes each byte's lowest bit first.";
        reflect_out for "crc" = "flag: A CRC's result is reversed.";
    }

    E2E {
        profile = "number: 1, 2, 4, 5 or 11.";
        data_id for "1 4 5 11" = "number: The data identifier.";
        data_ids for "2" = "[number]: The 16 data identifiers of profile 2.";
        offset for "1 4 5 11" = "number: The header's place, in bytes.";
        length = "number: The number of protected bytes.";
        mode for "1 11" = "'both nibble low alternating': How profiles 1 and 11 use the data identifier.";
        max_jump = "number: A greater advance of the counter between two frames counts as an error.";
        counter = "text: The counter's signal, for a header that is laid out otherwise.";
        checksum = "text: The checksum's signal, for a header that is laid out otherwise.";
    }

    FRAME_FAULT {
        kind = "'drop delay repeat corrupt wrong-length frozen-counter wrong-checksum silent-node flood': The fault.";
        probability for "drop delay repeat corrupt wrong-length frozen-counter wrong-checksum silent-node" = "number: The share of the frames that it touches.";
        by for "delay" = "time: The delay.";
        message for "drop delay repeat corrupt wrong-length frozen-counter wrong-checksum" = "text: The message that it acts on, as BUS.MESSAGE.";
        frames = "number: A fault on a message or a bus ends once it has touched this many frames.";
        count for "repeat" = "number: How many copies follow each frame.";
        bits for "corrupt" = "number | [number]: The bits to invert. Bit 8 is the lowest of byte 1.";
        byte for "corrupt" = "number: The byte to corrupt.";
        mask for "corrupt" = "number: The bits of `byte` to invert.";
        length for "wrong-length" = "number: The length that frames are cut or padded to.";
        bus for "silent-node flood" = "text: The bus of a silent node or a flood.";
        node for "silent-node" = "text: The DBC node or virtual ECU that falls silent.";
        id for "flood" = "number: The identifier of a flood's frames.";
        load for "flood" = "number: The share of the bit rate that a flood takes.";
    }

    UDS extends SECTION {
        bus = "text: The bus that the ECU is on.";
        request_id = "number: The identifier of requests.";
        response_id = "number: The identifier of responses.";
        functional_id = "number: The identifier of functional requests.";
        long_ids = "flag: All identifiers have 29 bits.";
        request_address = "number: The first byte of each request frame, for extended or mixed addressing.";
        response_address = "number: The first byte of each response frame.";
        functional_address = "number: The first byte of each functional request.";
        fd = "flag: Send FD frames.";
        frame_length = "number: The greatest length of an FD frame.";
        bitrate_switch = "flag: FD frames use the data bit rate.";
        padding = "number | json-boolean: The byte that fills frames, or `false`.";
        block_size = "number: The block size that our flow control asks for.";
        separation = "time: The separation time that our flow control asks for.";
        timeout = "time: The longest wait for a response to begin (P2).";
        pending_timeout = r#"time: The same after "response pending" (P2*)."#;
        frame_timeout = "time: The longest wait for a frame to leave, for flow control, or for the next frame.";
        max_pending = r#"number: How often in a row the ECU may say "response pending"."#;
        max_waits = r#"number: How often in a row its flow control may say "wait"."#;
        max_length = "number: The most bytes of a request or a response.";
        tester_present = "time: Keep a session open after this long without a request.";
    }

    REQUEST {
        send = r#"text: The request's words, such as "read F190"."#;
        expect = "texts: The response's data, where ?? is any byte; for `read-dtcs`, all the codes.";
        includes = "texts: Trouble codes that must be among those read.";
        excludes = "texts: Trouble codes that must not be.";
        error = "number: The failure that it must end in, by name, or a negative response's number.";
        after = "time: A pause before it.";
        functional = "flag: Send it to `functional_id`.";
        into = "text: Keep the data in a signal of this name.";
    }
}
