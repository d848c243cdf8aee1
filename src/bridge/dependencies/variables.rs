//! Finds the environment variables that a user's code can read.
//!
//! Reading a variable is no system call. So a variable counts as a dependency if its name occurs in the user's code,
//! or if `sitecustomize.py` reports that Python looked it up.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Variables that decide which code an interpreter or the dynamic linker loads.
pub const LOADER_VARIABLES: [&str; 9] = [
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONOPTIMIZE",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NODE_PATH",
    "CLASSPATH",
    "JULIA_PROJECT",
    "R_LIBS",
];
/// Variables that differ between the shells and cluster tasks of one experiment.
const SESSION_VARIABLES: [&str; 12] = [
    "PATH",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TMPDIR",
    "TERM",
    "COLUMNS",
    "LINES",
    "DISPLAY",
    "HOSTNAME",
    "CI",
    "CUDA_VISIBLE_DEVICES",
];
const SESSION_PREFIXES: [&str; 3] = ["SLURM_", "MYNAH_", "_"];
/// Variables that libraries look up to learn about the user, terminal or host. They count only if user code names them.
const HOST_VARIABLES: &str = "HOME USER USERNAME LOGNAME LNAME SHELL EDITOR VISUAL PAGER MANPAGER BROWSER LANG LANGUAGE \
    TEMP TMP TMUX STY COLORTERM NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE PYTHON_COLORS WAYLAND_DISPLAY XAUTHORITY \
    VIRTUAL_ENV REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";
const HOST_PREFIXES: &str =
    "LC_ XDG_ SSH_ SSL_CERT_ TERM_ DBUS_ CONDA_ PYENV_ VSCODE_ PYCHARM_ JUPYTER_ JPY_ PYTEST_ GITHUB_ PMI_ PMIX_ OMPI_";
/// Not even the hash of a credential is stored.
const CREDENTIAL_SUFFIXES: [&str; 8] =
    ["API_KEY", "APIKEY", "ACCESS_KEY", "SECRET_KEY", "PRIVATE_KEY", "SECRET", "PASSWORD", "PASSWD"];
/// These also name settings, such as `OBS_KEY` and `PAD_TOKEN`, so the value decides.
const AMBIGUOUS_SUFFIXES: [&str; 2] = ["KEY", "TOKEN"];
const MIN_CREDENTIAL_LENGTH: usize = 20;
const SCRIPT_EXTENSIONS: [&str; 18] =
    ["py", "sh", "bash", "js", "mjs", "cjs", "ts", "r", "R", "jl", "rb", "pl", "lua", "m", "java", "go", "yaml", "yml"];
const MAX_SCANNED_BYTES: u64 = 16 << 20;

/// Returns true for a file of an interpreter, a package manager or the operating system.
pub fn is_installed(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let contains = |part: &&str| bytes.windows(part.len()).any(|window| window == part.as_bytes());
    ["/site-packages/", "/dist-packages/", "/lib/python", "/lib64/python", "/node_modules/"].iter().any(contains)
        || ["/usr/lib", "/usr/share", "/usr/bin", "/lib", "/bin", "/etc"].iter().any(|root| path.starts_with(root))
}

fn is_session_variable(name: &str) -> bool {
    SESSION_VARIABLES.contains(&name) || SESSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Returns true if a lookup of `name` by any Python module makes it a dependency.
pub fn is_tracked_lookup(name: &str) -> bool {
    let is_host_variable = HOST_VARIABLES.split(' ').any(|known| known == name)
        || HOST_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        || name.to_ascii_uppercase().ends_with("_PROXY");
    let is_overridden = crate::bridge::child::VARIABLES.iter().any(|(overridden, _)| *overridden == name);
    !is_session_variable(name) && !is_host_variable && !is_overridden
}

fn is_credential(name: &str, value: &[u8]) -> bool {
    let name = name.to_ascii_uppercase();
    let is_random = value.len() >= MIN_CREDENTIAL_LENGTH
        && value.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    CREDENTIAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (is_random && AMBIGUOUS_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
}

/// Returns the value of the variable `name`. A credential counts as unset, and so does Slurm's `ENVIRONMENT=BATCH`.
pub fn read_tracked_value(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    let is_set_by_slurm = name == "ENVIRONMENT" && value == "BATCH";
    (!is_set_by_slurm && !is_credential(name, value.as_encoded_bytes())).then_some(value)
}

/// Returns the words of `code` that can name a variable: those in upper case, and those that are set.
pub fn list_variables_in(code: &[u8]) -> BTreeSet<String> {
    let words = code.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    let names: BTreeSet<&str> = words.filter(|word| word.len() > 1).flat_map(str::from_utf8).collect();
    let is_candidate = |name: &&str| {
        let is_upper_case =
            name.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains(char::is_lowercase);
        (is_upper_case || std::env::var_os(name).is_some()) && !is_session_variable(name)
    };
    names.into_iter().filter(is_candidate).map(String::from).collect()
}

/// The same for a file, if it is a user's script or a binary under `suite_directory`.
pub fn list_variables_in_file(path: &Path, suite_directory: &Path) -> BTreeSet<String> {
    let is_script = path.extension().is_some_and(|actual| SCRIPT_EXTENSIONS.iter().any(|known| actual == *known));
    let is_interpreter = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
    let is_local = path.starts_with(suite_directory) && !is_interpreter;
    let is_code = (is_script || is_local)
        && !is_installed(path)
        && path.metadata().is_ok_and(|metadata| {
            let is_executable = metadata.permissions().mode() & 0o111 != 0;
            metadata.is_file() && metadata.len() <= MAX_SCANNED_BYTES && (is_script || is_executable)
        });
    if is_code { list_variables_in(&std::fs::read(path).unwrap_or_default()) } else { BTreeSet::new() }
}
