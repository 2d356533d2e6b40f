use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use hardloop::{
    control::Client,
    input::Source,
    rig::{Recipe, Rig},
};
use serde_json::Value;
use tempfile::TempDir;

/// A rig whose one frame, 0x200, carries `level`, and whose safe frame carries 7.
pub const SENDER: &str = r#"
format = 1
params = { gain = 1 }
expression = { knob = 100, level = "gain * smooth" }
filter.smooth = { input = "knob", frequency = 50 }

[bus.chassis]
dbc = "builtin:suspension.dbc"
interface = "slcan://127.0.0.1:0"
send.DamperCommand = { every = "2ms", signals.Damping = "level", safe.Damping = 7 }
"#;

pub fn recipe(body: &str) -> Recipe {
    Recipe::from_source(Source::inline("rig.toml", &format!("format = 1\n{body}")))
}

/// The named signals at t = 0 and after each step, a list for each.
pub fn trace<const N: usize>(rig: Rig, steps: usize, names: [&str; N]) -> [Vec<f64>; N] {
    let mut machine = rig.machine;
    let slots = names.map(|name| machine.catalogue().slot(name).unwrap());
    let mut traces = slots.map(|slot| vec![machine.values()[slot]]);
    for _ in 0..steps {
        machine.step().unwrap();
        for (trace, slot) in traces.iter_mut().zip(slots) {
            trace.push(machine.values()[slot]);
        }
    }
    traces
}

/// Every cell of a CSV file below its header, row by row.
pub fn numbers(csv: &str) -> Vec<f64> {
    let cells = csv.lines().skip(1).flat_map(|row| row.split(','));
    cells.map(|cell| cell.parse().unwrap()).collect()
}

/// Waits however slow the machine is, short of a hang.
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        thread::sleep(Duration::from_millis(5));
    }
}

/// A folder to run the command in.
pub struct Workdir(TempDir);

pub struct Finished {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().expect("it was killed"),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn expect(self, status: i32, in_stderr: &str) -> Self {
        assert_eq!(self.status, status, "{}", self.err);
        assert!(self.err.contains(in_stderr), "{}", self.err);
        self
    }
}

impl Workdir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_rig(text: &str) -> Self {
        let dir = Self::new();
        dir.write("rig.toml", text);
        dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hardloop"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path());
        command
            .env_remove("NOTIFY_SOCKET")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn hardloop(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    /// Starts `hardloop run`, with a control socket and a report.
    pub fn start(&self, arguments: &str) -> RunningRig {
        let mut command = self.command(&format!(
            "run {arguments} --control socket --report report.json"
        ));
        let log = self.path("stderr");
        let child = command
            .stderr(fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let socket = self.path("socket");
        let client = eventually(|| Client::connect(&socket).ok());
        let mut daemon = RunningRig {
            child: Some(child),
            log,
            client,
        };
        // The socket takes calls before it has its mode, and says `running` until the loop starts.
        let is_paused = arguments.contains("--paused");
        eventually(|| (daemon.tell("status")["state"] == "paused" || !is_paused).then_some(()));
        daemon
    }
}

pub struct RunningRig {
    child: Option<Child>,
    log: PathBuf,
    pub client: Client,
}

impl RunningRig {
    pub fn id(&self) -> i32 {
        self.child.as_ref().unwrap().id() as i32
    }

    #[track_caller]
    pub fn ask(&mut self, request: Value) -> Value {
        self.client
            .ask(&serde_json::from_value(request).unwrap())
            .unwrap()
    }

    pub fn refusal(&mut self, request: Value) -> String {
        self.client
            .ask(&serde_json::from_value(request).unwrap())
            .unwrap_err()
            .to_string()
    }

    pub fn tell(&mut self, command: &str) -> Value {
        self.ask(serde_json::json!({ "command": command }))
    }

    pub fn get(&mut self, signal: &str) -> f64 {
        let reply = self.ask(serde_json::json!({ "command": "get", "signals": [signal] }));
        reply["values"][signal].as_f64().unwrap()
    }

    /// Joins the bus of [`SENDER`].
    pub fn listen(&self) -> SlcanClient {
        let address = eventually(|| {
            let log = fs::read_to_string(&self.log).unwrap();
            Some(log.split_once("slcan://")?.1.split_once(": ")?.0.to_owned())
        });
        let mut stream = TcpStream::connect(address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        stream.write_all(b"O\r").unwrap();
        let mut reader = BufReader::new(stream);
        reader.read_until(b'\r', &mut Vec::new()).unwrap();
        SlcanClient(reader)
    }

    pub fn wait(mut self) -> Finished {
        let ended = Finished::from(self.child.take().unwrap().wait_with_output().unwrap());
        Finished {
            err: fs::read_to_string(&self.log).unwrap(),
            ..ended
        }
    }

    pub fn stop(mut self) -> Finished {
        self.tell("stop");
        self.wait()
    }
}

impl Drop for RunningRig {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

/// Yields the `level` of each frame, until the rig hangs up.
pub struct SlcanClient(BufReader<TcpStream>);

impl SlcanClient {
    pub fn send(&mut self, frame: &str) {
        write!(self.0.get_mut(), "{frame}\r").unwrap();
    }
}

impl Iterator for SlcanClient {
    type Item = u16;

    fn next(&mut self) -> Option<u16> {
        let mut line = Vec::new();
        self.0.read_until(b'\r', &mut line).unwrap();
        let data = str::from_utf8(&line).unwrap().strip_prefix("t2003")?;
        Some(u16::from_str_radix(&data[..4], 16).unwrap().swap_bytes())
    }
}
