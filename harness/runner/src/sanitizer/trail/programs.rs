//! The programs that NVRTC compiled in one worker, and which of them a finding is in.

use super::launches::Launch;
use crate::model::{Excerpt, Finding, Kind};
use crate::sanitizer::log::{demangled_kernel, is_library_header, without_templates};
use crate::sources::excerpt;
use gputest_monitor::trail::{Compilation, SourceFile};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

struct Program {
    files: Vec<SourceFile>,
    compilation: Compilation,
}

#[derive(Default)]
pub struct Programs {
    /// By handle, which NVRTC uses again once a program is destroyed.
    created: HashMap<u64, Vec<SourceFile>>,
    compiled: Vec<Program>,
    loaded: HashSet<u64>,
}

impl Program {
    /// NVRTC puts the working directory before a name, and sanitizers before 2025.1 print base names.
    fn file(&self, printed: &str) -> Option<&SourceFile> {
        let printed = Path::new(printed);
        let is_named = |file: &&SourceFile| {
            let parts = Path::new(&file.name).components();
            let name: PathBuf = parts
                .filter(|it| matches!(it, Component::Normal(_)))
                .collect();
            name.file_name().is_some() && (printed.ends_with(&name) || name.ends_with(printed))
        };
        let named = self.files.iter().filter(is_named);
        named.max_by_key(|file| file.name.len())
    }

    fn may_have(&self, kernel: &str) -> bool {
        let (kernels, wanted) = (&self.compilation.kernels, without_templates(kernel));
        let is_wanted = |name: &String| without_templates(&demangled_kernel(name)) == wanted;
        let last_word = wanted.rsplit("::").next().unwrap_or_default();
        match kernels.is_empty() {
            true => self.files.iter().any(|file| file.text.contains(last_word)),
            false => kernels.iter().any(is_wanted),
        }
    }
}

impl Programs {
    pub fn created(&mut self, handle: u64, files: Vec<SourceFile>) {
        self.created.insert(handle, files);
    }

    pub fn compiled(&mut self, handle: u64, compilation: Compilation) {
        let files = self.created.get(&handle).cloned().unwrap_or_default();
        self.compiled.push(Program { files, compilation });
    }

    pub fn loaded(&mut self, image: u64) {
        self.loaded.insert(image);
    }

    pub fn count(&self) -> usize {
        self.compiled.len()
    }

    /// The programs that a launch may have run. `None` stands for code that was not compiled here.
    fn behind(&self, launch: Option<&Launch>, kernel: Option<&str>) -> Vec<Option<&Program>> {
        // Two sources can give one image, so a program that was compiled later must not count.
        let compiled = &self.compiled[..launch.map_or(self.count(), |it| it.earlier_programs)];
        let named = compiled
            .iter()
            .filter(|it| kernel.is_some_and(|kernel| it.may_have(kernel)));
        let Some(image) = launch.and_then(|launch| launch.note.image) else {
            return named.map(Some).collect();
        };
        if let Some(program) = compiled
            .iter()
            .rfind(|it| it.compilation.images.contains(&image))
        {
            return vec![Some(program)];
        }
        // The image was linked or came from a cache. A program that was loaded as it is was not linked.
        let was_loaded = |it: &Program| {
            it.compilation
                .images
                .iter()
                .any(|it| self.loaded.contains(it))
        };
        let linked = Vec::from_iter(named.filter(|it| !was_loaded(it)).map(Some));
        if linked.is_empty() {
            vec![None]
        } else {
            linked
        }
    }

    /// Gives a finding the text that was compiled, and keeps it in `folder` unless its file has it.
    pub fn show_source(&self, finding: &mut Finding, launches: &[&Launch], folder: &Path) {
        let kernel = finding.kernel.as_deref();
        let behind = match launches {
            [] => self.behind(None, kernel),
            _ => Vec::from_iter(launches.iter().flat_map(|it| self.behind(Some(it), kernel))),
        };
        let programs = || behind.iter().flatten();
        // An assert has its file from the program's output, with line info or without.
        if finding.kind != Kind::DeviceAssert
            && programs().any(|it| it.compilation.has_added_line_info)
        {
            let earlier = finding.formerly.iter().map(|it| it.kernel.clone());
            for kernel in Vec::from_iter(earlier.chain([finding.kernel.clone()])) {
                finding.remember(kernel, None);
            }
        }

        // The line is shown only if every program that may have run has the same text there.
        let (mut kept, mut is_in_doubt) = (Vec::new(), false);
        let mut show = |file: &str, line: u32| -> Option<Excerpt> {
            let files = programs().filter_map(|program| program.file(file));
            let files = Vec::from_iter(files.filter(|it| excerpt(&it.text, line).is_some()));
            let first = files.first()?;
            let on_disk = fs::read_to_string(file).ok();
            let made_up = files.iter().filter(|it| Some(&it.text) != on_disk.as_ref());
            kept.extend(made_up.filter_map(|file| keep(file, folder)));
            let line_of =
                |file: &SourceFile| file.text.lines().nth(line as usize - 1).map(String::from);
            let agree = files.iter().all(|file| line_of(file) == line_of(first))
                && behind.iter().all(Option::is_some);
            is_in_doubt |= !agree;
            excerpt(&first.text, line).filter(|_| agree)
        };
        finding.excerpt = finding.location().and_then(|at| show(&at.file, at.line));
        if let Some(other) = &mut finding.other_access {
            other.excerpt = show(&other.file, other.line);
        }
        if is_in_doubt {
            finding.hints.push("the test ran several programs of this name, and the tool does not say which this is. Give each program or kernel a name of its own".into());
        }
        // A finding in one of the toolkit's headers still needs the program that called it.
        let is_in_header = finding.file.as_deref().is_some_and(is_library_header);
        if is_in_header && kept.is_empty() && behind.iter().all(Option::is_some) {
            kept.extend(programs().filter_map(|program| keep(program.files.first()?, folder)));
        }
        kept.sort();
        kept.dedup();
        finding.compiled_sources = kept;
    }
}

/// Writes a file under a name that only its text has, and gives the path.
fn keep(file: &SourceFile, folder: &Path) -> Option<String> {
    let name = Path::new(&file.name).file_name()?.to_string_lossy();
    let path = folder.join(format!(
        "nvrtc-{:016x}-{name}",
        xxh3_64(file.text.as_bytes())
    ));
    if !path.exists() {
        fs::write(&path, &file.text).ok()?;
    }
    Some(path.display().to_string())
}
