// The split bolt on Storm's storm.js, whose folder is the first argument. Its `emit` always asks
// for task ids; with `no-ids`, this goes around it.
const [folder, mode] = process.argv.slice(2);
const { BasicBolt } = require(`${folder}/storm.js`);

const bolt = new BasicBolt();
const ignore = () => {};
const emit =
  mode === 'no-ids'
    ? (tuple, id) =>
        bolt.sendMsgToParent({ command: 'emit', tuple, anchors: [id], need_task_ids: false })
    : (tuple, id) => bolt.emit({ tuple, anchorTupleId: id }, ignore);

bolt.process = ({ id, values }, done) => {
  for (const word of values[0].split(' ')) emit([word], id);
  done();
};
bolt.run();
