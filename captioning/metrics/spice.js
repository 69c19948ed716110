// Scores like SPICE's own main class, with the same files, but parses repeated sentences only once.
// Rhino runs it with the arguments: INPUT -out OUTPUT.
var spice = Packages.edu.anu.spice;
var requests = JSON.parse(readFile(arguments[0], "UTF-8"));
var parser = new spice.SpiceParser(null, java.lang.Runtime.getRuntime().availableProcessors(), true);

// Returns the scene graph of each list of sentences.
function parse(groups) {
  var places = new java.util.HashMap(), sentences = new java.util.ArrayList(), sizes = new java.util.ArrayList();
  groups.forEach(function (group) {
    if (places.containsKey(JSON.stringify(group))) return;
    places.put(JSON.stringify(group), sizes.size());
    sizes.add(new java.lang.Integer(group.length));
    group.forEach(function (sentence) { sentences.add(sentence); });
  });
  var graphs = parser.parseCaptions(sentences, sizes);
  return groups.map(function (group) { return graphs.get(places.get(JSON.stringify(group))); });
}

var filters = new java.util.HashMap();
["Object", "Attribute", "Relation", "Cardinality", "Color"].forEach(function (name) {
  filters.put(name, spice.TupleFilter[name.toLowerCase() + "Filter"]);
});
var references = parse(requests.map(function (each) { return each.refs; }));
var candidates = parse(requests.map(function (each) { return [each.test]; }));
var statistics = new spice.SpiceStats(filters, false);
requests.forEach(function (each, at) {
  statistics.score(new java.lang.Integer(each.image_id), candidates[at], references[at], true);
});
var output = new java.io.PrintWriter(arguments[2], "UTF-8");
output.print(statistics.toJSONString());
output.close();
