//! How a container engine starts an image.

use std::path::Path;

use super::Launch;
use crate::files::Files;
use crate::machine::Machine;

impl Launch {
    /// `machine` has the image's variables.
    pub fn of_image(files: &Files, machine: &Machine) -> Self {
        let mut launch = Self::inherited(files, machine);
        let Some(image) = files.image().filter(|image| image.reference.is_some()) else { return launch };
        let name = image.reference.as_ref().filter(|_| image.is_latest_of_several).map(|name| format!(" {name}"));
        let user = files.user().map(|user| format!(" as user {}", user.name));
        launch.sources.push(format!("the image{}{}", name.unwrap_or_default(), user.unwrap_or_default()));
        if files.as_root().account(&image.user).is_none() {
            launch.failure = Some(format!("its user {} is not in /etc/passwd", image.user));
        } else if let Some(first) =
            image.command.first().filter(|word| word.contains('/') && files.forbids_execution(word.as_ref()))
        {
            launch.failure = Some(format!("the mode of {first} does not let it be executed"));
        }
        launch.following(files, image.command.clone(), Path::new("the image's command"))
    }
}
