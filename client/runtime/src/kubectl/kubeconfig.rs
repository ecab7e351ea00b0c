//! From kubeconfigs and flags to one config.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use kube::{
    Config,
    config::{
        AuthInfo, Cluster, Context, KubeConfigOptions, Kubeconfig, KubeconfigError, NamedAuthInfo,
        NamedCluster, NamedContext,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::proxy;
use crate::Error;

/// kubectl's flags that choose a cluster and a user.
#[derive(Clone, Default)]
#[expect(missing_docs, reason = "each is the flag of that name")]
pub struct Flags {
    pub kubeconfig: Option<PathBuf>,
    pub names: KubeConfigOptions,
    pub server: Option<String>,
    pub certificate_authority: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub token: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
}

impl Flags {
    /// The config from the kubeconfigs, or if they choose no cluster, from the pod's service account.
    ///
    /// # Errors
    ///
    /// If there is neither, or it cannot be used.
    pub fn config(&self) -> Result<Config, Error> {
        // kube goes on to the pod's own cluster after any failure of the kubeconfig.
        let kubeconfig = match &self.kubeconfig {
            Some(path) => read(path)?,
            None => read_all()?,
        };
        let choices = [
            &self.names.context,
            &self.names.cluster,
            &self.server,
            &kubeconfig.current_context,
        ];
        if choices
            .into_iter()
            .flatten()
            .any(|choice| !choice.is_empty())
        {
            return self.config_of(&kubeconfig);
        }
        if env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Err(invalid_config(
                "no kubeconfig has a current context, and this is not a pod".into(),
            ));
        }
        let mut config = Config::incluster()
            .map_err(|error| Error::connect(kube::Error::Service(error.into())))?;
        self.apply_user_flags(&mut config.auth_info)?;
        if let Some(namespace) = in_cluster_namespace() {
            config.default_namespace = namespace;
        }
        Ok(config)
    }

    pub(crate) fn config_of(&self, kubeconfig: &Kubeconfig) -> Result<Config, Error> {
        let context = self.context(kubeconfig)?;
        let cluster = self.cluster(kubeconfig, &context)?;
        let mut user = self.user(kubeconfig, &context)?;
        self.apply_user_flags(&mut user)?;

        let named_proxy = cluster.proxy_url.clone();
        // Give kube a kubeconfig with only the chosen context, cluster and user, each under the empty name.
        let context = Context {
            user: Some(String::new()),
            namespace: context.namespace.or_else(in_cluster_namespace),
            ..Default::default()
        };
        let chosen = Kubeconfig {
            current_context: Some(String::new()),
            contexts: vec![NamedContext {
                context: Some(context),
                ..Default::default()
            }],
            clusters: vec![NamedCluster {
                cluster: Some(cluster),
                ..Default::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                auth_info: Some(user),
                ..Default::default()
            }],
            ..Default::default()
        };
        let mut config = Config::try_from(chosen).map_err(Error::connect)?;
        proxy::correct(&mut config, named_proxy.as_deref());
        Ok(config)
    }

    /// kube needs a context even where the flags give all that one would.
    fn context(&self, kubeconfig: &Kubeconfig) -> Result<Context, Error> {
        let names = [&self.names.context, &kubeconfig.current_context];
        let Some(name) = names.into_iter().flatten().find(|name| !name.is_empty()) else {
            return Ok(Context::default());
        };
        let named = kubeconfig.contexts.iter().find(|named| named.name == *name);
        let context = named.and_then(|named| named.context.clone());
        let context =
            context.ok_or_else(|| Error::connect(KubeconfigError::LoadContext(name.clone())))?;
        Ok(Context {
            namespace: context.namespace.filter(|name| !name.is_empty()),
            ..context
        })
    }

    fn cluster(&self, kubeconfig: &Kubeconfig, context: &Context) -> Result<Cluster, Error> {
        let name = self.names.cluster.as_ref().unwrap_or(&context.cluster);
        let named = kubeconfig.clusters.iter().find(|named| named.name == *name);
        let mut cluster = match named.and_then(|named| named.cluster.as_ref()) {
            Some(cluster) => without_empty_strings(cluster)?,
            None if self.server.is_some() && self.names.cluster.is_none() => Cluster::default(),
            None if name.is_empty() => {
                return Err(Error::connect(KubeconfigError::CurrentContextNotSet));
            }
            None => {
                return Err(Error::connect(KubeconfigError::LoadClusterOfContext(
                    name.clone(),
                )));
            }
        };
        if self.server.is_some() {
            cluster.server.clone_from(&self.server);
            cluster.tls_server_name = None;
        }
        if self.insecure_skip_tls_verify || self.certificate_authority.is_some() {
            cluster.insecure_skip_tls_verify = Some(self.insecure_skip_tls_verify);
            cluster
                .certificate_authority
                .clone_from(&self.certificate_authority);
            cluster.certificate_authority_data = None;
        }
        Ok(cluster)
    }

    fn user(&self, kubeconfig: &Kubeconfig, context: &Context) -> Result<AuthInfo, Error> {
        let name = self.names.user.as_ref().or(context.user.as_ref());
        let named = kubeconfig
            .auth_infos
            .iter()
            .find(|named| Some(&named.name) == name);
        // kube would continue as the anonymous user.
        if named.is_none()
            && let Some(name) = &self.names.user
        {
            return Err(invalid_config(format!(
                "the kubeconfig has no user {name:?}"
            )));
        }
        let user = named.and_then(|named| named.auth_info.clone());
        without_empty_strings(&user.unwrap_or_default())
    }

    fn apply_user_flags(&self, user: &mut AuthInfo) -> Result<(), Error> {
        if let Some(token) = &self.token {
            // As in kubectl, a `tokenFile` still wins.
            user.token = Some(token.clone().into());
        }
        if let Some(name) = &self.as_user {
            user.impersonate = Some(name.clone());
        }
        if !self.as_groups.is_empty() {
            user.impersonate_groups = Some(self.as_groups.clone());
        }
        // kube would ignore these, and send the call as the real user.
        let has_impersonation_details = user
            .impersonate_groups
            .as_ref()
            .is_some_and(|groups| !groups.is_empty())
            || user
                .impersonate_user_extra
                .as_ref()
                .is_some_and(|extra| !extra.is_empty())
            || user.impersonate_uid.is_some();
        if has_impersonation_details && user.impersonate.is_none() {
            return Err(invalid_config(
                "a group, uid or extra can be impersonated only together with a user".into(),
            ));
        }
        // kube would pick one.
        if user.token.is_some() && (user.username.is_some() || user.password.is_some()) {
            return Err(invalid_config(
                "the kubeconfig's user has both a token and a username or password".into(),
            ));
        }
        Ok(())
    }
}

/// The namespace that kubectl falls back on in a pod. kube knows neither of these rules.
fn in_cluster_namespace() -> Option<String> {
    const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let is_pod = variable("KUBERNETES_SERVICE_HOST").is_some()
        && variable("KUBERNETES_SERVICE_PORT").is_some()
        && Path::new(ACCOUNT).join("token").is_file();
    if !is_pod {
        return None;
    }
    let name = variable("POD_NAMESPACE")
        .or_else(|| fs::read_to_string(Path::new(ACCOUNT).join("namespace")).ok())?;
    Some(name.trim().to_owned()).filter(|name| !name.is_empty())
}

/// The files in `KUBECONFIG`, or else the one in the home folder.
fn read_all() -> Result<Kubeconfig, Error> {
    let paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => env::split_paths(&paths).collect(),
        None => env::home_dir()
            .map(|home| home.join(".kube").join("config"))
            .into_iter()
            .collect(),
    };
    let mut merged = Kubeconfig::default();
    // kube fails on a file that is missing.
    for path in paths
        .iter()
        .filter(|path| path.try_exists().unwrap_or(true))
    {
        let mut next = read(path)?;
        // kube lets an empty name win over a later file's.
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(Error::connect)?;
    }
    Ok(merged)
}

fn read(path: &Path) -> Result<Kubeconfig, Error> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        // kube quotes the lines around the error, tokens and keys included.
        KubeconfigError::Parse(fault) => invalid_config(format!(
            "failed to parse kubeconfig {}: {}",
            path.display(),
            fault.without_snippet()
        )),
        other => Error::connect(other),
    })?;
    // kube makes an empty path into that of the kubeconfig's folder.
    let clear_if_empty = |file: &mut Option<String>| {
        file.take_if(|file| path.parent() == Some(Path::new(file)));
    };
    for named in &mut kubeconfig.clusters {
        if let Some(cluster) = &mut named.cluster {
            clear_if_empty(&mut cluster.certificate_authority);
        }
    }
    for named in &mut kubeconfig.auth_infos {
        if let Some(user) = &mut named.auth_info {
            clear_if_empty(&mut user.client_certificate);
            clear_if_empty(&mut user.client_key);
            clear_if_empty(&mut user.token_file);
        }
    }
    Ok(kubeconfig)
}

/// Go treats an empty string as unset, while kube would use it as a token, a path or a name.
fn without_empty_strings<T: Serialize + DeserializeOwned>(section: &T) -> Result<T, Error> {
    let cleaned = serde_json::to_value(section).and_then(|mut fields| {
        if let Value::Object(fields) = &mut fields {
            fields.retain(|_, value| value != "");
        }
        serde_json::from_value(fields)
    });
    cleaned.map_err(|error| Error::connect(kube::Error::SerdeError(error)))
}

fn invalid_config(reason: String) -> Error {
    Error::connect(kube::Error::Service(reason.into()))
}
