//! Tests of the rules, of their findings on real captures, and of the output formats.

mod advice;
mod background;
mod causes;
pub mod loops;
mod real;
mod rules;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use protocol::finding::FindingKind;

use crate::import::corpus::list;
use crate::support::{answers, *};
use loops::*;

fn diagnose(path: &Path) -> Vec<Value> {
    list(&stepscope_json(&["diagnose", path.to_str().unwrap(), "--json"])["findings"]).into()
}

fn problems_in(path: &Path) -> Vec<Value> {
    diagnose(path).into_iter().filter(|finding| finding["severity"] == "problem").collect()
}

#[test]
#[ignore = "needs the corpus"]
fn the_one_problem_of_each_recording_is_its_planted_fault() {
    check_planted_faults(answers("recorded", "truth.json"));
}

#[test]
fn the_one_problem_of_each_committed_recording_is_its_planted_fault() {
    check_planted_faults(committed_answers("recorded", "truth.json"));
}

fn check_planted_faults(recordings: Vec<(PathBuf, Value)>) {
    for (case, truth) in recordings {
        let problems = problems_in(&case);
        assert_eq!(problems.len(), usize::from(truth["fault"] != "none"), "{case:?}: {problems:?}");
        let Some(problem) = problems.first() else { continue };
        let lower = |text: &Value| text.as_str().unwrap_or_default().to_lowercase();
        assert_eq!(problem["kind"], truth["fault"], "{case:?}");
        assert!(lower(&problem["subject"]).contains(&lower(&truth["at_fault"])), "{case:?}: {problem}");
        assert!(
            list(&truth["slow_steps"]).is_empty() || problem["steps"] == truth["slow_steps"],
            "{case:?}: {problem}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_pairs_gain_what_was_predicted_and_compare_puts_the_cause_first() {
    let corpus = answers("recorded", "truth.json")[0].0.join("../..");
    for (before, after, is_predicted) in [
        ("recorded/tf222-input-bound", "recorded/tf222-input-fixed", true),
        ("recorded/pytorch-dataloader-bound", "recorded/pytorch-dataloader-fixed", true),
        ("public/pytorch/v100-resnet50-no-workers", "public/pytorch/v100-resnet50-four-workers", false),
    ] {
        let [before, after] = [before, after].map(|case| corpus.join(case));
        let changes =
            stepscope_json(&["compare", before.to_str().unwrap(), after.to_str().unwrap(), "--json"]);
        let (fixed, op) = (&changes["findings"][0], changes["ops"][0]["name"].as_str().unwrap());
        assert_eq!(
            [
                &changes["verdict"],
                &changes["parts"][0]["name"],
                &fixed["kind"],
                &fixed["status"],
                &fixed["severity"]
            ],
            ["faster", "Input", "input-bound", "fixed", "problem"]
        );
        assert!(op.contains("DataLoader") || op.contains("IteratorGetNext"), "{op}");
        let error = fixed["saving_us"].as_f64().unwrap() / -changes["change_us"].as_f64().unwrap() - 1.0;
        assert!(!is_predicted || error.abs() < 0.25, "{before:?}: {error}");
    }
    assert_eq!(
        problems_in(&corpus.join("public/tensorboard-runs/tf22-gpu-input-bound"))[0]["kind"],
        "input-bound"
    );
}

#[test]
fn the_fixtures_get_advice_for_their_frameworks() {
    let [loader, op] = [PYTORCH, TENSORFLOW].map(|path| diagnose(Path::new(path)).remove(0));
    assert_eq!(
        [&loader["kind"], &loader["subject"], &op["kind"], &op["subject"]],
        ["input-bound", "DataLoader", "dominant-op", "whiten/MatrixInverse"]
    );
    let keys: Vec<&String> = loader.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        [
            "advice",
            "callee",
            "code",
            "confidence",
            "kind",
            "link",
            "saving_us",
            "severity",
            "source",
            "steps",
            "subject",
            "summary",
            "to_confirm"
        ]
    );
    assert!(loader["code"].as_str().unwrap().starts_with("loader = torch.utils.data.DataLoader("));
}

#[test]
fn names_are_escaped_on_a_terminal_and_in_markdown() {
    let job =
        Loop::of(6, |job, _| _ = job.compute(100.0).range("\u{1b}[2J<img src=x>[a](http://b)\n# @all", 80.0));
    let path = write("findings/names.json", job.file(json!({})));
    let print = |flags: &[&str]| {
        String::from_utf8(stepscope(&[&["diagnose", &path], flags].concat()).stdout).unwrap()
    };
    assert!(print(&[]).contains("is in \\u001b[2J<img src=x>[a](http://b)\\u000a# @all."));
    assert!(
        print(&["--markdown"]).contains(r"is in \\u001b\[2J\<img src=x\>\[a\](http\://b)\\u000a\# \@all.")
    );
}

#[test]
fn every_kind_is_documented() {
    let manual = std::fs::read_to_string("docs/findings.md").unwrap();
    for kind in FindingKind::ALL {
        assert!(manual.contains(&format!("| `{}` |", kind.name())), "{kind:?}");
    }
}

#[test]
fn rules_read_neither_the_framework_nor_tables() {
    let files = files_under("src/analysis/diagnosis/rules");
    assert!(!files.is_empty());
    for file in files {
        let code = std::fs::read_to_string(&file).unwrap();
        for banned in [".framework", "run.precomputed", "::table("] {
            assert!(!code.contains(banned), "{file:?} has {banned}");
        }
    }
}
