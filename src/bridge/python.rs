//! Requests to the shim, which holds Gymnasium's environments in a Python process.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::child::{Child, Output, PythonModules};
use super::dependencies::{Dependencies, report_dependencies};
use crate::env::Failure;

/// Starting Python and importing a simulator may take this many seconds, however short a `timeout` is.
pub const STARTUP: f32 = 120.0;

/// The most idle processes that a thread keeps.
const MAX_IDLE_COUNT: usize = 4;
const SHIM_MODULES: [(&str, &str); 5] = [
    ("mynah_shim.py", include_str!("shim.py")),
    ("mynah_actions.py", include_str!("mynah_actions.py")),
    ("mynah_fork.py", include_str!("mynah_fork.py")),
    ("mynah_imports.py", include_str!("mynah_imports.py")),
    ("mynah_random.py", include_str!("mynah_random.py")),
];

/// `MYNAH_PYTHON`, or else `python3`.
pub fn interpreter() -> OsString {
    match std::env::var_os("MYNAH_PYTHON").filter(|value| !value.is_empty()).map(PathBuf::from) {
        // A child starts in its suite's folder.
        Some(path) if path.components().count() > 1 => absolute(&path).unwrap_or(path).into(),
        Some(name) => name.into(),
        None => "python3".into(),
    }
}

/// The code that a Python process has imported.
#[derive(Clone, PartialEq)]
pub struct EnvModule {
    /// The suite's directory.
    pub directory: PathBuf,
    /// The argument of `gymnasium.make`.
    pub env_id: String,
}

thread_local! {
    /// Processes between uses, oldest first. A learning curve would otherwise start Python for each of its points.
    static IDLE: RefCell<Vec<(EnvModule, Child)>> = const { RefCell::new(Vec::new()) };
}

/// A Python process that serves one batch. If it did so in a fork, it goes back to this thread's pool when dropped.
pub struct Python {
    module: EnvModule,
    child: Option<Child>,
    reply: Vec<u8>,
    /// Receives the dependencies of any use outside a job.
    setup_dependencies: Arc<Mutex<Dependencies>>,
}

fn spawn_shim(directory: &Path) -> Result<Child, Failure> {
    let python = interpreter();
    let mut command = Command::new(&python);
    let write_error = |cause| Failure::Machine(format!("cannot write the bridge's Python modules: {cause}"));
    let modules = PythonModules::write(&SHIM_MODULES).map_err(write_error)?;
    // The shim adds the suite's directory itself, after the imports that it must not shadow.
    let resolve = |entry: &Path| Path::new(".").join(directory).join(entry).canonicalize().ok();
    modules.add_to_path(&mut command, |entry| resolve(entry) != resolve(Path::new("."))).map_err(write_error)?;
    command.arg(modules.path().join(SHIM_MODULES[0].0));
    Child::spawn(&mut command, directory, Output::Log, modules, None).map_err(|cause| {
        Failure::Outside(format!(
            "cannot start {}: {cause}; set MYNAH_PYTHON to a Python that has Gymnasium",
            python.display()
        ))
    })
}

impl Python {
    /// Takes a process from the pool, or else starts one and imports `module` within `timeout` seconds.
    pub fn borrow(
        module: &EnvModule,
        timeout: f32,
        setup_dependencies: &Arc<Mutex<Dependencies>>,
    ) -> Result<Self, Failure> {
        let idle = IDLE.with_borrow_mut(|idle| Some(idle.remove(idle.iter().position(|(own, _)| own == module)?).1));
        let is_new = idle.is_none();
        let mut child = idle.map_or_else(|| spawn_shim(&module.directory), Ok)?;
        child.reports_dependencies = true;
        let mut python = Self {
            module: module.clone(),
            child: Some(child),
            reply: Vec::new(),
            setup_dependencies: setup_dependencies.clone(),
        };
        python.set_timeout(timeout)?;
        if is_new {
            python.ask(b'l', &[module.env_id.as_bytes()])?;
            python.child.as_mut().expect("the request succeeded").trace.mark_baseline();
        }
        Ok(python)
    }

    /// Reports what the process has read so far. Anything that it reads later in this use is not reported.
    pub fn finish_trace(&mut self) {
        if let Some(child) = &mut self.child
            && std::mem::take(&mut child.reports_dependencies)
        {
            let dependencies = child.trace.take_dependencies();
            if !report_dependencies(&dependencies) {
                self.setup_dependencies.lock().expect("merging does not panic").merge(&dependencies);
            }
        }
    }

    /// Ends it, so that it is not used again.
    pub fn end(mut self) {
        self.child = None;
    }

    pub fn set_timeout(&mut self, seconds: f32) -> Result<(), Failure> {
        self.child
            .iter_mut()
            .try_for_each(|child| child.set_timeout(seconds))
            .map_err(|cause| Failure::Machine(cause.to_string()))
    }

    /// Sends a request, which is a letter and its parts, and returns the reply.
    pub fn ask(&mut self, letter: u8, parts: &[&[u8]]) -> Result<&[u8], Failure> {
        let child = self.child.as_mut().ok_or_else(|| Failure::Outside("the environment has already failed".into()))?;
        let size = parts.iter().map(|part| part.len()).sum::<usize>() as u32;
        let mut exchange = || -> io::Result<bool> {
            child.send(&[&[&[letter][..], &size.to_le_bytes()], parts].concat().concat())?;
            let mut header = [0; 5];
            child.socket.read_exact(&mut header)?;
            let [status, size @ ..] = header;
            self.reply.resize(u32::from_le_bytes(size) as usize, 0);
            child.socket.read_exact(&mut self.reply).map(|()| status == b'+')
        };
        let failure = match exchange() {
            Ok(true) => return Ok(&self.reply),
            Ok(false) => Failure::Outside(String::from_utf8_lossy(&self.reply).into_owned()),
            Err(cause) => child.explain("the environment's Python process", &cause, true),
        };
        self.finish_trace();
        self.child = None;
        Err(failure)
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        let is_reusable = self.ask(b'c', &[]).is_ok_and(|reply| reply == b"reusable");
        self.finish_trace();
        if let Some(child) = self.child.take().filter(|_| is_reusable) {
            IDLE.with_borrow_mut(|idle| {
                if idle.len() == MAX_IDLE_COUNT {
                    idle.remove(0);
                }
                idle.push((self.module.clone(), child));
            });
        }
    }
}
