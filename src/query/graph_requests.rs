//! Every question about a graph, paired with the type of its answer. They go to a worker of their own.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::protocol::ChosenFile;
use crate::model::diagram::Diagram;
use crate::model::graph::{
    Benchmarked, Layers, NodeDetails, Opened, Pacing, Tracing, Transformed, Unfolding,
};
use crate::source::GraphFiles;

pub trait GraphQuestion: Into<GraphRequest> {
    type Answer: Serialize + DeserializeOwned;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Product {
    /// The result of the last transforms.
    Graph,
    GraphText,
    /// Those of the last benchmark.
    Outputs,
    Events,
}

macro_rules! questions {
    ($($name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum GraphRequest { $($name($name)),* }

        $(
            #[derive(Clone, Debug, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $type),* }

            impl From<$name> for GraphRequest {
                fn from(question: $name) -> GraphRequest {
                    GraphRequest::$name(question)
                }
            }

            impl GraphQuestion for $name {
                type Answer = $answer;
            }
        )*
    };
}

// `ShowResult` chooses the graph that is drawn, summarized and benchmarked. Transforms start from the original.
questions! {
    OpenGraph { chosen: Vec<ChosenFile>, files: GraphFiles } -> Result<Opened, String>;
    ShowResult { is_shown: bool } -> Result<Opened, String>;
    SetTimes { picos_by_name: Vec<(String, f64)> } -> usize;
    DrawGraph { change: Unfolding, selected: Option<String>, tracing: Tracing } -> Diagram;
    FindNodes { text: String } -> (usize, Vec<(String, String)>);
    DescribeNode { key: String } -> Option<NodeDetails>;
    TransformGraph { inputs: String, outputs: String, transforms: String, beside: Vec<ChosenFile> } -> Transformed;
    BenchmarkGraph { layers: Layers, pacing: Pacing } -> Result<Benchmarked, String>;
    GetProduct { product: Product } -> Result<Vec<u8>, String>;
}
