//! Stands in for NVRTC's functions, to keep what is compiled and to turn on line info. A program
//! keeps its name, which it can see in `__FILE__` and in the compiler's messages.

use super::images;
use super::library::{Library, text};
use crate::trail::{Compilation, Note, SourceFile};
use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::OnceLock;

/// The functions that we stand in for.
pub(super) const FUNCTIONS: [&CStr; 2] = [c"nvrtcCreateProgram", c"nvrtcCompileProgram"];

const LINE_INFO_OPTIONS: [&CStr; 4] = [
    c"-lineinfo",
    c"--generate-line-info",
    c"-G",
    c"--device-debug",
];

type Text = *const c_char;
type Create =
    unsafe extern "C" fn(*mut usize, Text, Text, c_int, *const Text, *const Text) -> c_int;
type Compile = unsafe extern "C" fn(usize, c_int, *const Text) -> c_int;

/// The two calls that fetch one of a program's outputs.
struct Output {
    size: unsafe extern "C" fn(usize, *mut usize) -> c_int,
    copy: unsafe extern "C" fn(usize, *mut u8) -> c_int,
}

/// One loaded copy of NVRTC.
struct Nvrtc {
    create: Create,
    compile: Compile,
    ptx: Option<Output>,
    cubin: Option<Output>,
}

/// A process may load several versions, and each needs functions of its own to stand in for it.
static COPIES: [OnceLock<Nvrtc>; 4] = [const { OnceLock::new() }; 4];
static STAND_INS: [(Create, Compile); 4] = [
    (create::<0>, compile::<0>),
    (create::<1>, compile::<1>),
    (create::<2>, compile::<2>),
    (create::<3>, compile::<3>),
];
static LISTENER: OnceLock<fn(Note)> = OnceLock::new();

pub fn listen(listener: fn(Note)) {
    LISTENER.get_or_init(|| listener);
}

fn tell(note: Note) {
    if let Some(listener) = LISTENER.get() {
        listener(note);
    }
}

pub(super) fn is_nvrtc(path: &str) -> bool {
    let file = super::loader::file_name(path);
    file.starts_with("libnvrtc") && !file.contains("builtins")
}

/// Our functions for the loaded NVRTC at `path`, in the order of [`FUNCTIONS`]. It then stays loaded.
pub(super) fn stand_ins(path: &str) -> Option<[usize; 2]> {
    // SAFETY: the library is loaded already, and the signatures are those of nvrtc.h.
    let nvrtc = unsafe {
        let library = Library::open(path.as_ref()).ok()?;
        let output = |name: &str| {
            Some(Output {
                size: library.function(&format!("nvrtcGet{name}Size"))?,
                copy: library.function(&format!("nvrtcGet{name}"))?,
            })
        };
        Nvrtc {
            create: library.function("nvrtcCreateProgram")?,
            compile: library.function("nvrtcCompileProgram")?,
            ptx: output("PTX"),
            cubin: output("CUBIN"),
        }
    };
    let (identity, mut nvrtc) = (nvrtc.create as usize, Some(nvrtc));
    let index = COPIES.iter().position(|copy| {
        let kept = copy.get_or_init(|| nvrtc.take().expect("the search ends once it is kept"));
        kept.create as usize == identity
    })?;
    let (create, compile) = STAND_INS[index];
    Some([create as usize, compile as usize])
}

/// `None` for a list that NVRTC refuses.
///
/// # Safety
/// `first` is null or points to `count` pointers.
unsafe fn list<'a>(first: *const Text, count: c_int) -> Option<&'a [Text]> {
    match usize::try_from(count).ok()? {
        0 => Some(&[]),
        // SAFETY: the caller's promise.
        count => (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, count) }),
    }
}

unsafe extern "C" fn create<const COPY: usize>(
    program: *mut usize,
    source: Text,
    name: Text,
    count: c_int,
    headers: *const Text,
    names: *const Text,
) -> c_int {
    // SAFETY: these are the caller's arguments, and they are read only once NVRTC has accepted them.
    unsafe {
        let status = (COPIES[COPY].wait().create)(program, source, name, count, headers, names);
        if status != 0 {
            return status;
        }
        let name = text(name).filter(|name| !name.is_empty());
        let mut files = vec![SourceFile {
            name: name.unwrap_or_else(|| "default_program".into()),
            text: text(source).unwrap_or_default(),
        }];
        let [names, headers] = [names, headers].map(|it| list(it, count).unwrap_or_default());
        files.extend(names.iter().zip(headers).map(|(name, header)| SourceFile {
            name: text(*name).unwrap_or_default(),
            text: text(*header).unwrap_or_default(),
        }));
        tell(Note::Created(*program as u64, files));
        status
    }
}

unsafe extern "C" fn compile<const COPY: usize>(
    program: usize,
    count: c_int,
    options: *const Text,
) -> c_int {
    let nvrtc = COPIES[COPY].wait();
    // SAFETY: these are the caller's arguments.
    unsafe {
        match list(options, count).filter(|given| given.iter().all(|it| !it.is_null())) {
            Some(given) => nvrtc.compile_with_line_info(program, given),
            None => (nvrtc.compile)(program, count, options),
        }
    }
}

impl Nvrtc {
    /// Every well-formed compilation passes through here.
    ///
    /// # Safety
    /// As for `nvrtcCompileProgram`.
    unsafe fn compile_with_line_info(&self, program: usize, given: &[Text]) -> c_int {
        // SAFETY: the caller's promise, and the outputs are those of a program that has just compiled.
        unsafe {
            let gives_line_info = |option: &Text| {
                let option = CStr::from_ptr(*option).to_bytes().trim_ascii();
                LINE_INFO_OPTIONS.iter().any(|it| it.to_bytes() == option)
            };
            let has_added_line_info = !given.iter().any(gives_line_info);
            let mut options = given.to_vec();
            options.extend(has_added_line_info.then_some(LINE_INFO_OPTIONS[0].as_ptr()));
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            if status == 0 {
                let [ptx, cubin] = [&self.ptx, &self.cubin].map(|it| it.as_ref()?.of(program));
                let images = [&ptx, &cubin].into_iter().flatten();
                let compilation = Compilation {
                    images: Vec::from_iter(images.filter_map(|it| images::digest(it.as_ptr()))),
                    kernels: kernels(&String::from_utf8_lossy(&ptx.unwrap_or_default())),
                    has_added_line_info,
                };
                tell(Note::Compiled(program as u64, compilation));
            }
            status
        }
    }
}

impl Output {
    /// # Safety
    /// `program` is alive.
    unsafe fn of(&self, program: usize) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: NVRTC writes as many bytes as it has just asked for.
        unsafe {
            ((self.size)(program, &mut size) == 0 && size > 0).then_some(())?;
            let mut bytes = vec![0; size];
            ((self.copy)(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
        }
    }
}

fn kernels(ptx: &str) -> Vec<String> {
    let name = |rest: &str| rest.split(['(', ' ', '\n']).next().map(String::from);
    ptx.split(".entry ").skip(1).filter_map(name).collect()
}
