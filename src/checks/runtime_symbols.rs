//! Undefined symbols that belong to glibc or libstdc++. The cause is then known, and so is the fix.

use super::{Change, Context, Cure, Failed, Fault};
use crate::knowledge;
use crate::loader::ObjectId;

/// For a file that calls a part of glibc and does not list it.
pub(super) fn unlinked_part(
    failed: &Failed,
    object: ObjectId,
    symbols: &[u32],
    fault: &Fault,
    needs: &str,
) -> Option<Fault> {
    let process = &failed.failure.process;
    let copies = knowledge::glibc().parts.iter().filter_map(|name| process.copies(object, name.as_ref()).next());
    let has_all =
        |image: &crate::loader::Image| symbols.iter().all(|&symbol| process.would_supply(&image.file, object, symbol));
    let part = copies.map(|(_, image)| image).find(|image| has_all(image))?;
    let user = &process[object].image;
    let name = part.name();
    let linked = name.strip_prefix("lib").and_then(|rest| rest.split('.').next()).unwrap_or_default();
    let fault =
        Fault { message: format!("{needs}, which is in {name}, and was not linked with that"), ..fault.clone() };
    let cures = fault.cures.iter().filter(|cure| !matches!(cure, Cure::Rebuild(..))).cloned().collect();
    Some(
        Fault { cures, ..fault }
            .naming([&part.location])
            .rebuild(&user.location, format!("link {} with -l{linked}", user.name()))
            .trying([Change::Preload(vec![part.location.clone()])]),
    )
}

/// For a file that was compiled by a later GCC than the libstdc++ that it was linked with, and runs with.
pub(super) fn later_libstdcxx(
    context: &Context,
    failed: &Failed,
    object: ObjectId,
    fault: &Fault,
    needs: &str,
) -> Option<Fault> {
    let process = &failed.failure.process;
    let runtime = process.named(&knowledge::cxx().runtime.soname).filter(|id| process.closure(object).contains(id))?;
    let changes = context.replacements(failed, object, runtime);
    let has_later_copy = changes.iter().any(|change| matches!(change, Change::Preload(_)));
    // A template may be instantiated by any library, and `__1` is the namespace of libc++.
    let is_of_runtime = |symbol: &String| {
        let spelled = crate::text::demangled(symbol);
        let name = spelled.split('(').next().unwrap_or_default();
        name.starts_with("std::") && !name.contains('<') && !name.starts_with("std::__1::")
    };
    if !has_later_copy && !fault.symbols.iter().all(is_of_runtime) {
        return None;
    }
    let library = &process[runtime].image.location;
    let message = format!("{needs}, which the loaded {} is too old to have", context.object(process, runtime));
    let real = context.environment.files.real_path(library);
    let upgrade = real.and_then(|file| context.distribution(&file)).map(Cure::Upgrade);
    Some(
        Fault { message, cures: Vec::from_iter(upgrade), ..fault.clone() }
            .involving(process, [runtime])
            .advice("use a libstdc++ that is as new as the compiler which built it")
            .trying(changes),
    )
}
