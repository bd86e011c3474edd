//! The `def`s and `const`s of a program, and which of them each of its files can name.
//!
//! A definition is only text with a name. Rules and `dp`s each expand it by their own types.

use std::ops::Index;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::declared_twice;
use super::imports::Imports;
use crate::diag::{Diagnostic, Diagnostics, Source, code};
use crate::syntax::{self, Def, ExprKind, Item, Name, Tree};

static BUILT_IN: LazyLock<Tree> = LazyLock::new(|| {
    let source = Arc::new(Source::new("built in", include_str!("built_in.ltl")));
    syntax::parse(&source, &mut Diagnostics::default()).expect("the built-in `def`s parse")
});

/// A definition may use only those with a smaller id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DefId(pub usize);

/// The built-in definitions come first, then the imported files, and the source last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(usize);

pub struct Definition<'t> {
    pub name: Name<'t>,
    /// `None` if it has a syntax error.
    pub def: Option<Def<'t>>,
    pub file: FileId,
    /// Whether its body is arithmetic or a comparison, and not logic.
    pub computes: bool,
}

impl Definition<'_> {
    pub fn is_built_in(&self) -> bool {
        self.file == FileId(0)
    }

    pub fn is_const(&self) -> bool {
        self.def.is_some_and(Def::is_const)
    }

    /// Whether it is used by its name alone.
    pub fn is_bare(&self) -> bool {
        self.def.is_some_and(|def| !def.has_parentheses())
    }

    pub fn keyword(&self) -> &'static str {
        if self.is_const() { "`const`" } else { "`def`" }
    }

    /// How a use of it is written, for a message.
    pub fn usage(&self) -> String {
        let parameters = self.def.into_iter().flat_map(Def::parameters).map(|name| name.text);
        match self.is_bare() {
            true => code(self.name.text),
            false => {
                code(&format!("{}({})", self.name.text, Vec::from_iter(parameters).join(", ")))
            }
        }
    }
}

struct File<'t> {
    source: &'t Arc<Source>,
    /// Its own definitions, and all that its imports can name.
    names: FxHashMap<&'t str, DefId>,
}

pub struct Definitions<'t> {
    all: Vec<Definition<'t>>,
    files: Vec<File<'t>>,
}

impl<'t> Definitions<'t> {
    pub fn new(tree: &'t Tree, imports: &'t Imports, diagnostics: &mut Diagnostics) -> Self {
        let mut definitions = Definitions { all: Vec::new(), files: Vec::new() };
        definitions.add_file(&BUILT_IN, &[], diagnostics);
        for file in &imports.files {
            let mut own = Diagnostics::default();
            definitions.add_file(&file.tree, &file.direct, &mut own);
            diagnostics.absorb(own, file.tree.source());
        }
        definitions.add_file(tree, &imports.direct, diagnostics);
        definitions
    }

    /// The source itself.
    pub fn main(&self) -> FileId {
        FileId(self.files.len() - 1)
    }

    pub fn source(&self, file: FileId) -> &'t Arc<Source> {
        self.files[file.0].source
    }

    /// `error`, whose spans are in `file`.
    pub fn place(&self, error: Diagnostic, file: FileId) -> Diagnostic {
        if file == self.main() { error } else { error.in_file(self.source(file)) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (DefId, &Definition<'t>)> {
        self.all.iter().enumerate().map(|(index, definition)| (DefId(index), definition))
    }

    /// What `name` stands for in `file`. A user's definition hides a built-in one.
    pub fn find(&self, file: FileId, name: &str) -> Option<DefId> {
        self.files[file.0].names.get(name).or_else(|| self.files[0].names.get(name)).copied()
    }

    /// All that `file` can name, in no order.
    pub fn visible(&self, file: FileId) -> impl Iterator<Item = &Definition<'t>> {
        let ids = [file.0, 0].into_iter().flat_map(|file| self.files[file].names.values());
        ids.filter(move |&&id| self.find(file, self[id].name.text) == Some(id)).map(|&id| &self[id])
    }

    /// Checks the use of `id` at `name`, with `given` arguments, inside the definition `user`.
    pub fn check_use(
        &self,
        id: DefId,
        name: Name,
        given: usize,
        user: Option<DefId>,
    ) -> Result<(), Diagnostic> {
        let used = &self[id];
        let error =
            |what: &str| Diagnostic::error(name.span, format!("{} {what}", code(name.text)));
        if user == Some(id) {
            return Err(error("calls itself")
                .hint("a `def` cannot recurse; `G`, `F` and `U` repeat a formula over time"));
        }
        if user.is_some_and(|user| user < id) {
            return Err(error("is used before it is declared")
                .also(used.name.span, "declared here")
                .hint("a `def` or `const` may use only those above it"));
        }
        let takes = used.def.map_or(given, |def| def.parameters().count());
        if takes != given {
            let plural = if takes == 1 { "" } else { "s" };
            return Err(error(&format!("takes {takes} argument{plural}, but is given {given}"))
                .hint(format!("write {}", used.usage())));
        }
        Ok(())
    }

    /// `imported` holds the file of each `import` in `tree`.
    fn add_file(&mut self, tree: &'t Tree, imported: &[usize], diagnostics: &mut Diagnostics) {
        let file = FileId(self.files.len());
        self.files.push(File { source: tree.source(), names: FxHashMap::default() });
        let paths = tree.items().filter_map(|item| match item {
            Item::Import(path) => Some(path),
            _ => None,
        });
        let mut is_done = vec![false; file.0];
        for (path, &index) in paths.zip(imported) {
            if !std::mem::replace(&mut is_done[index + 1], true) {
                diagnostics.ok(self.import(file, FileId(index + 1), path));
            }
        }
        for item in tree.items() {
            let (name, def) = match item {
                Item::Def(def) => (def.name(), Some(def)),
                Item::Broken { keyword: "def" | "const", name: Some(name) } => (name, None),
                _ => continue,
            };
            let computes = def.is_some_and(|def| self.computes(def, file));
            diagnostics.ok(self.declare(Definition { name, def, file, computes }));
            diagnostics.extend(def.and_then(repeated_parameter));
        }
    }

    fn import(&mut self, file: FileId, from: FileId, path: Name) -> Result<(), Diagnostic> {
        let mut clash = None;
        for (name, id) in self.files[from.0].names.clone() {
            let earlier = *self.files[file.0].names.entry(name).or_insert(id);
            clash = clash.max((earlier != id).then_some((id, earlier)));
        }
        let Some((id, earlier)) = clash else { return Ok(()) };
        let [second, first] = [id, earlier].map(|id| self.source(self[id].file).name());
        let message =
            format!("{} is declared in both {first} and {second}", code(self[id].name.text));
        Err(Diagnostic::error(path.span, message).hint("rename one of the two"))
    }

    fn declare(&mut self, new: Definition<'t>) -> Result<(), Diagnostic> {
        let name = new.name;
        let id = DefId(self.all.len());
        let earlier = *self.files[new.file.0].names.entry(name.text).or_insert(id);
        if earlier == id {
            self.all.push(new);
            return Ok(());
        }
        if self[earlier].file == new.file {
            let what = format!("the {}", new.keyword());
            return Err(declared_twice(&what, name, self[earlier].name.span));
        }
        let other = self.source(self[earlier].file).name();
        let message = format!("{} is already declared in {other}", code(name.text));
        Err(Diagnostic::error(name.span, message).hint("rename one of the two"))
    }

    fn computes(&self, def: Def, file: FileId) -> bool {
        let named = |name: Name| self.find(file, name.text).map(|id| self[id].computes);
        match def.body().kind() {
            ExprKind::Int(_) | ExprKind::Real(_) | ExprKind::Index(..) | ExprKind::If(_) => true,
            ExprKind::Name(name) => named(name) == Some(true),
            ExprKind::Call(name, _) => named(name) != Some(false),
            ExprKind::Prefix(operation) => !operation.operator.is_logical(),
            ExprKind::Chain(_, mut rest) => rest.any(|link| !link.operator.is_logical()),
            _ => false,
        }
    }
}

fn repeated_parameter(def: Def) -> Option<Diagnostic> {
    let mut seen = FxHashMap::default();
    def.parameters().find_map(|name| {
        let earlier = seen.insert(name.text, name.span)?;
        Some(declared_twice("the parameter", name, earlier))
    })
}

impl<'t> Index<DefId> for Definitions<'t> {
    type Output = Definition<'t>;

    fn index(&self, id: DefId) -> &Definition<'t> {
        &self.all[id.0]
    }
}
