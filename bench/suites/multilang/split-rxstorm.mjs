import { execute } from 'rxstorm';
import { serveBolt } from 'rxstorm/multilang';

serveBolt(execute((line) => line.split(' ')));
