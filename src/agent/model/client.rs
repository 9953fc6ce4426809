//! The HTTP client for one server: the proxy that leads to it, and the authorities that vouch for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy, ProxyProtocol};

const TIME_TO_CONNECT: Duration = Duration::from_secs(5);

pub fn client_for(server: &Uri) -> Result<Agent> {
    let proxy = proxy_for(server, |name| std::env::var(name).ok())?;
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build"
    )]
    let mut tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    if is_https(server) || proxy.as_ref().is_some_and(|proxy| is_https(proxy.uri())) {
        tls = tls.root_certs(system_authorities()?);
    }
    let config = Agent::config_builder()
        // A redirect would take the key and the prompt to a host that nobody configured.
        .max_redirects(0)
        .http_status_as_error(false)
        .tls_config(tls.build())
        .proxy(proxy)
        .timeout_connect(Some(TIME_TO_CONNECT))
        .max_idle_connections(64)
        .max_idle_connections_per_host(64);
    Ok(config.build().into())
}

fn is_https(address: &Uri) -> bool {
    address.scheme_str() == Some("https")
}

fn system_authorities() -> Result<RootCerts> {
    let found = rustls_native_certs::load_native_certs();
    if found.certs.is_empty() {
        let cause = found.errors.first().map(|error| format!(" ({error})"));
        bail!(
            "no certificate authority was found{}. Install the system's, as the package \
             ca-certificates does, or set SSL_CERT_FILE to a PEM file",
            cause.unwrap_or_default()
        );
    }
    let authorities = found.certs.iter();
    Ok(RootCerts::from(
        authorities.map(|der| Certificate::from_der(der).to_owned()),
    ))
}

/// The proxy that the environment names for a server.
///
/// ureq's own choice ignores the server's scheme, and connects directly if it cannot read a proxy's URL.
fn proxy_for(server: &Uri, environment: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let first_set = |names: &[&str]| {
        let mut spellings = names
            .iter()
            .flat_map(|name| [name.to_lowercase(), name.to_string()]);
        spellings.find_map(|name| {
            let value = environment(&name).filter(|value| !value.trim().is_empty())?;
            Some((name, value))
        })
    };
    let mut variables = ["HTTP_PROXY", "ALL_PROXY", "HTTPS_PROXY"];
    if is_https(server) {
        variables.reverse();
    }
    let Some((variable, url)) = first_set(&variables) else {
        return Ok(None);
    };
    let (_, exemptions) = first_set(&["NO_PROXY"]).unwrap_or_default();
    if is_exempt(server, &exemptions)? {
        return Ok(None);
    }
    // The URL may hold a password, so it is not repeated.
    let proxy = Proxy::new(url.trim()).map_err(|_| {
        anyhow!(
            "{variable} is not the URL of an HTTP or SOCKS proxy, so nothing was sent. \
             Correct it, or name the model's host in NO_PROXY"
        )
    })?;
    Ok(Some(proxy))
}

/// Whether a server is this machine, or is among the hosts and domains of a list with commas.
fn is_exempt(server: &Uri, exemptions: &str) -> Result<bool> {
    let mut matcher = Proxy::builder(ProxyProtocol::Http);
    let listed = exemptions.split(',').map(str::trim);
    for host in listed.chain(["localhost", "127.0.0.1", "::1"]) {
        if !host.is_empty() {
            matcher = matcher.no_proxy(host).no_proxy(&format!(".{host}"));
        }
    }
    Ok(matcher.build()?.is_no_proxy(server))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy that is chosen, given `NAME=VALUE` pairs. Nothing is contacted.
    fn chosen(server: &str, environment: &str) -> Option<String> {
        let variable = |name: &str| {
            let mut pairs = environment.split(' ');
            pairs.find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        let proxy = proxy_for(&server.parse().unwrap(), variable).unwrap();
        proxy.map(|proxy| proxy.host().to_owned())
    }

    #[test]
    fn the_proxy_for_the_scheme_comes_first_and_any_other_before_none() {
        let all = "ALL_PROXY=socks5://all HTTPS_PROXY=http://secure http_proxy=plain";
        for (server, environment, proxy) in [
            ("https://a.test", all, "secure"),
            ("http://a.test", all, "plain"),
            (
                "https://a.test",
                "HTTPS_PROXY= ALL_PROXY=socks5://all",
                "all",
            ),
            ("https://a.test", "HTTP_PROXY=plain", "plain"),
            ("https://data.test", "ALL_PROXY=all NO_PROXY=a.test,", "all"),
        ] {
            assert_eq!(chosen(server, environment).as_deref(), Some(proxy));
        }
    }

    #[test]
    fn only_this_machine_and_listed_hosts_are_reached_directly() {
        for (server, listed) in [
            ("http://localhost:1", ""),
            ("http://[::1]:1", ""),
            ("https://a.test", "b.test,a.test"),
            ("https://models.a.test", "a.test"),
            ("https://models.a.test", ".a.test"),
            ("https://a.test", "*"),
        ] {
            let environment = format!("ALL_PROXY=all no_proxy={listed}");
            assert_eq!(chosen(server, &environment), None, "{server}");
        }
    }
}
