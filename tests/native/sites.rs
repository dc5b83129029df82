//! `publish` and `serve`. The browser tests open what they give.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use stepscope::source::site::Index;

use crate::support::*;

/// A new folder that holds `logs`, with two runs and a private file; a capture outside that; and a viewer.
fn workplace(name: &str) -> PathBuf {
    let top = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sites").join(name);
    fs::remove_dir_all(&top).ok();
    for (path, text) in [
        ("logs/a/trace #1 é%.json", trace(training(0..2))),
        ("logs/b/trace.json", trace(training(0..3))),
        ("logs/b/notes.txt", "private".into()),
        ("outside/trace.json", trace(training(0..4))),
        ("viewer.html", "<html><title>Stepscope</title><body></body></html>".into()),
    ] {
        write(&format!("sites/{name}/{path}"), text);
    }
    top
}

fn command(top: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stepscope"));
    command.current_dir(top).args(arguments.split(' ')).args(["--viewer", "viewer.html"]);
    command
}

fn run(top: &Path, arguments: &str) -> (Option<i32>, String) {
    let output = command(top, arguments).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn run_names(json: &[u8]) -> Vec<String> {
    Index::parse(json).unwrap().runs.into_iter().map(|run| run.name).collect()
}

struct Server {
    process: Child,
    port: u16,
    /// The path in the address that it printed.
    path: String,
}

impl Server {
    fn start(top: &Path, flags: &str) -> Server {
        let mut command = command(top, format!("serve --logdir logs --port 0 {flags}").trim_end());
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (port, path) = address.rsplit_once(':').unwrap().1.split_once('/').unwrap();
        Server { process, port: port.parse().unwrap(), path: format!("/{path}") }
    }

    fn ask(&self, request: &str, host: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), String::new());
        stream
            .write_all(format!("{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").as_bytes())
            .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {}{path}", self.path), "localhost")
    }

    fn runs(&self) -> Vec<String> {
        run_names(self.get("stepscope-site.json").1.as_bytes())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

#[test]
fn a_site_holds_the_captures_alone_and_keeps_its_earlier_runs() {
    let top = workplace("publish");
    // Twice, since the site lies among the logs.
    for _ in 0..2 {
        assert_eq!(run(&top, "publish logs -o logs/site").0, Some(0));
    }
    let site = top.join("logs/site");
    let expected = [
        "captures/logs/a/trace #1 é%.json",
        "captures/logs/b/trace.json",
        "index.html",
        "stepscope-site.json",
    ];
    assert_eq!(files_under(&site), expected.map(|path| site.join(path)));
    assert!(run(&top, "publish outside -o logs/site").1.contains("keeps 2 runs"));
    assert_eq!(
        run_names(&fs::read(site.join("stepscope-site.json")).unwrap()),
        ["outside", "logs/a", "logs/b"]
    );
}

#[test]
fn publishing_spares_what_is_not_its_own() {
    let top = workplace("spare");
    let page = write("sites/spare/www/index.html", "ours");
    assert!(matches!(run(&top, "publish logs -o www"), (Some(1), why) if why.contains("would be replaced")));
    assert_eq!(fs::read_to_string(page).unwrap(), "ours");
    assert_eq!(run(&top, "publish logs -o logs").0, Some(2));
    assert!(
        matches!(run(&top, "publish www -o site"), (Some(1), why) if why.contains("No capture was found"))
    );
    assert!(!top.join("site").exists());
    write("sites/spare/newer/stepscope-site.json", r#"{"version": 2, "runs": 0}"#);
    assert!(run(&top, "publish logs -o newer").1.contains("is of version 2"));
}

#[test]
fn the_server_gives_what_it_listed_and_lists_new_captures() {
    let top = workplace("serve");
    let server = Server::start(&top, "");
    assert_eq!(server.path, "/");
    assert_eq!(server.get("captures/logs/a/trace%20%231%20%C3%A9%25.json"), (200, trace(training(0..2))));
    let outside = top.join("outside/trace.json");
    for path in [
        "captures/logs/b/notes.txt",
        "captures/logs/../outside/trace.json",
        "captures/logs/%2e%2e%2foutside/trace.json",
        "viewer.html",
        "captures/logs/",
        &format!("captures/{}", outside.display()),
    ] {
        assert_eq!(server.get(path).0, 404, "{path}");
    }
    assert_eq!(
        ["PUT", "DELETE"]
            .map(|method| server.ask(&format!("{method} /captures/logs/b/trace.json"), "localhost").0),
        [405; 2]
    );
    write("sites/serve/logs/c/trace.json", trace(training(0..1)));
    assert_eq!(server.runs(), ["logs/a", "logs/b", "logs/c"]);
    assert_eq!(server.get("captures/logs/c/trace.json").0, 200);
    assert!(
        matches!(run(&top, &format!("serve --logdir logs --port {}", server.port)), (Some(1), why) if why.contains("--port"))
    );
}

#[cfg(unix)]
#[test]
fn no_link_leads_outside_even_if_it_is_made_after_the_listing() {
    use std::os::unix::fs::symlink;
    let top = workplace("links");
    symlink(top.join("outside"), top.join("logs/folder")).unwrap();
    symlink("../outside/trace.json", top.join("logs/file.json")).unwrap();
    assert!(run(&top, "publish logs -o site").1.contains("logs/folder leads outside logs"));
    let server = Server::start(&top, "");
    assert_eq!(server.runs(), ["logs/a", "logs/b"]);
    assert_eq!(server.get("captures/logs/b/trace.json").0, 200);
    fs::remove_dir_all(top.join("logs/b")).and_then(|()| symlink("../outside", top.join("logs/b"))).unwrap();
    for path in ["b/trace.json", "folder/trace.json", "file.json"] {
        assert_eq!(server.get(&format!("captures/logs/{path}")).0, 404, "{path}");
    }
}

#[test]
fn the_host_header_is_checked() {
    let server = Server::start(&workplace("hosts"), "--allow_host Proxy.example");
    let status = |host| server.ask("GET /", host).0;
    assert_eq!(
        ["localhost:16006", "127.0.0.1:1", "[::1]:6006", "[::1]", "proxy.EXAMPLE:443"].map(status),
        [200; 5]
    );
    assert_eq!(
        ["other.example", "localhost.other.example", "127.0.0.1.other.example:80", ""].map(status),
        [403; 4]
    );
}

#[test]
fn other_machines_need_the_token() {
    let top = workplace("token");
    let [server, other] = [(); 2].map(|()| Server::start(&top, "--bind_all"));
    assert_eq!((server.path.len(), server.runs().len()), (34, 2));
    for path in ["/", "/stepscope-site.json", "/captures/logs/b/trace.json", &server.path[..32], &other.path]
    {
        assert_eq!(server.ask(&format!("GET {path}"), "localhost").0, 403, "{path}");
    }
    assert_eq!(server.ask(&format!("GET {}", server.path), "other.example").0, 403);
    assert_eq!(server.ask(&format!("GET {}", &server.path[..33]), "localhost").0, 307);
}

#[test]
fn a_build_with_no_page_looks_beside_itself_and_then_says_how_to_get_one() {
    let top = workplace("beside");
    let program = top.join(format!("stepscope{}", std::env::consts::EXE_SUFFIX));
    fs::hard_link(env!("CARGO_BIN_EXE_stepscope"), &program).unwrap();
    let publish =
        || Command::new(&program).current_dir(&top).args(["publish", "logs", "-o", "site"]).output().unwrap();
    write("sites/beside/index.html", "<html>Another page</html>");
    assert!(String::from_utf8_lossy(&publish().stderr).contains("scripts/build. Then copy it to"));
    fs::rename(top.join("viewer.html"), top.join("stepscope.html")).unwrap();
    assert!(publish().status.success());
}
