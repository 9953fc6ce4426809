//! The way to a model server: HTTPS, proxies and rate limits, all on loopback.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use onefold::agent::model::Endpoint;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Map, json};
use tiny_http::{Header, Response, Server, SslConfig};

use super::{STUBS, bank, calls, edit, first_row};
use crate::support::model_server::{KEY, ModelServer};
use crate::support::{Output, Scratch, assert_has};

/// A loopback address that gets no exemption from proxies. The server is not on it, so only a proxy leads there.
const BEHIND_PROXY: &str = "127.0.0.2";

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
        .distinguished_name
        .push(DnType::CommonName, "A company");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// A bank whose server has a certificate for `host`, from the authority in `company.pem`.
fn secure_bank(host: &str) -> (ModelServer, Scratch) {
    let authority = authority();
    let key = KeyPair::generate().unwrap();
    let parameters = CertificateParams::new([host.to_owned()]).unwrap();
    let identity = SslConfig {
        certificate: parameters.signed_by(&key, &authority).unwrap().pem().into(),
        private_key: key.serialize_pem().into(),
    };
    let server = ModelServer::start_https(calls(), identity);
    let scratch = bank(&server, "anthropic", STUBS);
    scratch.write("company.pem", authority.pem());
    (server, scratch)
}

/// Runs with none of this machine's proxies or authorities.
fn run_with(scratch: &Scratch, variables: &[(&str, &str)]) -> Output {
    let mut command = scratch.command("run baseline --yes --fresh");
    for name in [
        "ALL_PROXY",
        "HTTPS_PROXY",
        "HTTP_PROXY",
        "NO_PROXY",
        "SSL_CERT_DIR",
    ] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.envs([("TEST_KEY", KEY), ("SSL_CERT_FILE", "company.pem")]);
    Output::of(command.envs(variables.iter().copied()))
}

fn read_bytes(client: &mut TcpStream, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).unwrap();
    bytes
}

fn greet_as_http(client: &mut TcpStream) {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(read_bytes(client, 1));
    }
    assert!(head.starts_with(format!("CONNECT {BEHIND_PROXY}:").as_bytes()));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
}

fn greet_as_socks(client: &mut TcpStream) {
    let methods = read_bytes(client, 2)[1];
    read_bytes(client, methods.into());
    client.write_all(&[5, 0]).unwrap();
    assert_eq!(read_bytes(client, 10)[..8], [5, 1, 0, 1, 127, 0, 0, 2]);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
}

fn relay(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        _ = std::io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    });
}

/// Starts a proxy that leads every client to `server`.
fn proxy_to(server: SocketAddr, greet: fn(&mut TcpStream)) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            greet(&mut client);
            let server = TcpStream::connect(server).unwrap();
            relay(client.try_clone().unwrap(), server.try_clone().unwrap());
            relay(server, client);
        }
    });
    address
}

#[test]
fn https_trusts_the_systems_authorities_and_no_others() {
    let (server, scratch) = secure_bank("127.0.0.1");
    scratch.write("other.pem", authority().pem());
    for (file, cause) in [
        ("other.pem", "invalid peer certificate"),
        ("missing.pem", "no certificate authority was found"),
    ] {
        let output = run_with(&scratch, &[("SSL_CERT_FILE", file)]).expect(3);
        assert_has(&output.err, &[cause, "SSL_CERT_FILE"]);
    }
    assert!(server.take_requests().is_empty());

    run_with(&scratch, &[]).expect(0);
    assert_eq!(first_row(&scratch)["grade"]["task_complete"], 1);
}

#[test]
fn a_certificate_for_another_host_is_refused() {
    let (server, scratch) = secure_bank(BEHIND_PROXY);
    assert_has(
        &run_with(&scratch, &[]).expect(3).err,
        &["not valid for name"],
    );
    assert!(server.take_requests().is_empty());
}

#[test]
fn requests_go_through_the_proxy_or_not_at_all() {
    let (server, scratch) = secure_bank(BEHIND_PROXY);
    edit(&scratch, "127.0.0.1", BEHIND_PROXY);
    let http = format!("http://{}", proxy_to(server.address, greet_as_http));
    let socks = format!("socks5://{}", proxy_to(server.address, greet_as_socks));
    for variables in [
        &[("HTTPS_PROXY", http.as_str())][..],
        &[("ALL_PROXY", &socks)],
        &[("ALL_PROXY", &socks), ("HTTPS_PROXY", &http)],
    ] {
        run_with(&scratch, variables).expect(0);
        assert_eq!(server.take_requests().len(), 4);
    }

    let unreadable = http.replace("http://", "htp://me:hunter2@");
    let error = run_with(&scratch, &[("HTTPS_PROXY", &unreadable)])
        .expect(3)
        .err;
    assert_has(&error, &["HTTPS_PROXY is not the URL"]);
    assert!(!error.contains("hunter2"));
}

#[test]
fn a_rate_limit_holds_back_the_conversations_of_both_sides() {
    let server = Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    let sides = [(); 2].map(|()| Endpoint::new(&url, Vec::new(), Map::new()));
    let deadline = Instant::now() + Duration::from_secs(120);
    thread::scope(|scope| {
        for side in sides.iter().cycle().take(8) {
            scope.spawn(move || side.post("/", &[], json!({}), deadline).unwrap());
        }
        for request in Vec::from_iter(server.incoming_requests().take(8)) {
            let at_once: Header = "retry-after: 0".parse().unwrap();
            request
                .respond(Response::empty(429).with_header(at_once))
                .unwrap();
        }
        let mut answered = 0;
        while answered < 8 {
            // A slow machine can only make this crowd smaller.
            let mut crowd = vec![server.recv().unwrap()];
            while let Some(next) = server.recv_timeout(Duration::from_millis(30)).unwrap() {
                crowd.push(next);
            }
            assert!(crowd.len() <= 4, "{} were open", crowd.len());
            answered += crowd.len();
            for request in crowd {
                request.respond(Response::from_string("{}")).unwrap();
            }
        }
    });
}
