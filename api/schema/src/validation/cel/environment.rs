//! The cel crate's standard library, with the extensions that Kubernetes turns on.

use std::sync::{Arc, LazyLock};

use cel::{Env, extensions};

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [extensions::strings, extensions::lists] {
        environment
            .add_extension(extension)
            .expect("the crate's own extensions do not clash");
    }
    environment.into()
});
