// The split bolt on Storm's own storm.js, which the race puts beside a copy of this file.
const { BasicBolt } = require('./storm.js');

const bolt = new BasicBolt();

// storm.js always asks for task ids, which doubles its traffic. This is its faster way to emit.
bolt.process = ({ id, values }, done) => {
  for (const word of values[0].split(' ')) {
    bolt.sendMsgToParent({ command: 'emit', tuple: [word], anchors: [id], need_task_ids: false });
  }
  done();
};

bolt.run();
